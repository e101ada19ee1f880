//! Which values a chart reads.

use std::collections::BTreeMap;
use std::sync::Arc;

/// A key, or `None` for any key or item.
pub(super) type Step = Option<Arc<str>>;

/// What is read of one value. That it is here at all means that its presence matters.
#[derive(Clone, Default)]
pub(crate) struct Usage {
    /// All that is in it may be read.
    pub is_whole: bool,
    /// It matters whether it is empty.
    pub is_tested: bool,
    pub keys: BTreeMap<Arc<str>, Usage>,
    /// What is read of every entry or item.
    pub each: Option<Box<Usage>>,
}

impl Usage {
    pub(super) fn at(&mut self, path: &[Step]) -> &mut Self {
        path.iter().fold(self, |usage, step| match step {
            Some(key) => usage.keys.entry(Arc::clone(key)).or_default(),
            None => usage.each.get_or_insert_default(),
        })
    }

    /// All that applies to the entry `key`, or to an item of a list.
    pub(crate) fn below(&self, key: Option<&str>) -> impl Iterator<Item = &Self> {
        let named = key.and_then(|key| self.keys.get(key));
        let whole = self.is_whole.then_some(&WHOLE);
        named.into_iter().chain(self.each.as_deref()).chain(whole)
    }
}

static WHOLE: Usage = Usage {
    is_whole: true,
    is_tested: false,
    keys: BTreeMap::new(),
    each: None,
};

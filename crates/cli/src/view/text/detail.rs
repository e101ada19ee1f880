//! How much a view shows, which `-v` chooses.

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Detail {
    Brief,
    Full,
}

impl Detail {
    /// How many items to show: `brief`, or all of them with `-v`.
    pub fn limit(self, brief: usize) -> usize {
        match self {
            Self::Brief => brief,
            Self::Full => usize::MAX,
        }
    }
}

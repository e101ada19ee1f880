//! Writes what differs between environments.

use stack_hcl_parse::eval::{object_key, quote};

use crate::commands::import::writer;

/// An environment is known by its place in this list.
pub(super) struct Environments(pub Vec<String>);

impl Environments {
    pub fn all(&self) -> Vec<usize> {
        (0..self.0.len()).collect()
    }

    /// What holds in `some` of the environments `among`, unless those are all.
    pub fn condition(&self, some: &[usize], among: &[usize]) -> Option<String> {
        let others = Vec::from_iter(among.iter().filter(|it| !some.contains(it)));
        let name = |at: &usize| quote(&self.0[*at]);
        Some(match (some, &others[..]) {
            (_, []) => return None,
            ([], _) => "false".to_owned(),
            ([one], _) => format!("stack.environment == {}", name(one)),
            (_, [other]) => format!("stack.environment != {}", name(other)),
            _ => format!(
                "contains({}, stack.environment)",
                writer::list(some.iter().map(name))
            ),
        })
    }

    /// `value` in `some` of the environments, and `otherwise` in the rest.
    pub fn only(&self, some: &[usize], among: &[usize], value: String, otherwise: &str) -> String {
        match self.condition(some, among) {
            Some(condition) => format!("{condition} ? {value} : {otherwise}"),
            None => value,
        }
    }

    pub fn table(&self, values: &[(usize, String)]) -> String {
        let entries = values
            .iter()
            .map(|(at, it)| (object_key(&self.0[*at]), it.clone()));
        format!("{}[stack.environment]", writer::object(entries))
    }

    /// For values of one type.
    pub fn choice(&self, values: &[(usize, String)]) -> String {
        let among = Vec::from_iter(values.iter().map(|(at, _)| *at));
        let mut groups = grouped(values.iter().cloned());
        // A table works out all of its entries, and a look-up may fail in another environment.
        if groups.len() > 2 && !values.iter().any(|(_, it)| it.contains('(')) {
            return self.table(values);
        }
        if let [(one, here), (other, there)] = &groups[..]
            && [one, other].iter().all(|it| it.parse::<bool>().is_ok())
        {
            let on = if one == "true" { here } else { there };
            return self.condition(on, &among).unwrap_or_default();
        }
        groups.sort_by_key(|(_, some)| some.len());
        let last = groups.pop().map_or("null".to_owned(), |(value, _)| value);
        (groups.into_iter().rev()).fold(last, |rest, (value, some)| {
            self.only(&some, &among, value, &rest)
        })
    }
}

/// Each value once, with the environments that have it.
pub(super) fn grouped<T: PartialEq>(
    values: impl IntoIterator<Item = (usize, T)>,
) -> Vec<(T, Vec<usize>)> {
    let mut groups: Vec<(T, Vec<usize>)> = Vec::new();
    for (environment, value) in values {
        match groups.iter_mut().find(|(it, _)| *it == value) {
            Some((_, some)) => some.push(environment),
            None => groups.push((value, vec![environment])),
        }
    }
    groups
}

/// One list that has each environment's list in it, in order.
pub(super) fn interleaved(lists: Vec<(usize, Vec<String>)>) -> Vec<(String, Vec<usize>)> {
    let mut all: Vec<(String, Vec<usize>)> = Vec::new();
    for (environment, list) in lists {
        let mut next = 0;
        for item in list {
            match all[next..].iter().position(|(it, _)| *it == item) {
                Some(skipped) => next += skipped,
                None => all.insert(next, (item, Vec::new())),
            }
            all[next].1.push(environment);
            next += 1;
        }
    }
    all
}

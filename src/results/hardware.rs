//! The list of machines in a manifest's `hardware`. It is one phrase, which a report puts after the word "on".

use std::collections::BTreeSet;

const SEPARATOR: &str = " and on ";

/// Each machine of `lists` once, in alphabetical order; `None` if there is none.
pub fn join<'a>(lists: impl IntoIterator<Item = &'a str>) -> Option<String> {
    let machines: BTreeSet<&str> = lists.into_iter().flat_map(|list| list.split(SEPARATOR)).collect();
    (!machines.is_empty()).then(|| Vec::from_iter(machines).join(SEPARATOR))
}

//! Sets and groups that keep the order in which their items were first met, so that output is the same every time.

use std::collections::HashMap;

/// Each item once, in the order first met.
pub fn distinct<T: PartialEq>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut found = Vec::new();
    for item in items {
        if !found.contains(&item) {
            found.push(item);
        }
    }
    found
}

/// The items under each key, with the keys in the order first met.
pub fn grouped<K: Eq + std::hash::Hash + Clone, T>(
    items: impl IntoIterator<Item = T>,
    key: impl Fn(&T) -> K,
) -> Vec<(K, Vec<T>)> {
    let (mut places, mut groups) = (HashMap::new(), Vec::<(K, Vec<T>)>::new());
    for item in items {
        let place = *places.entry(key(&item)).or_insert_with_key(|key| {
            groups.push((key.clone(), Vec::new()));
            groups.len() - 1
        });
        groups[place].1.push(item);
    }
    groups
}

//! Text laid out for a terminal.

use super::escape;

const WIDTH: usize = 100;

/// `text` broken into lines. The first line starts with `first`, and each further one with `rest`.
pub fn wrapped(text: &str, first: &str, rest: &str) -> String {
    let mut lines = vec![first.to_owned()];
    for (index, word) in escape::line(text).split(' ').enumerate() {
        match lines.last_mut().filter(|line| index == 0 || line.chars().count() + word.chars().count() < WIDTH) {
            Some(line) => line.extend([if index == 0 { "" } else { " " }, word]),
            None => lines.push(format!("{rest}{word}")),
        }
    }
    lines.join("\n") + "\n"
}

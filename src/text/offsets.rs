//! Places in a text: code points in files, and bytes everywhere else.

/// The code points before byte `bytes`.
pub fn code_points(text: &str, bytes: usize) -> usize {
    text[..bytes].chars().count()
}

/// The byte at which code point `offset` starts, or the end of `text` just past the last.
pub fn byte_of(text: &str, offset: usize) -> Option<usize> {
    if text.is_ascii() {
        return (offset <= text.len()).then_some(offset);
    }
    text.char_indices().map(|(at, _)| at).chain([text.len()]).nth(offset)
}

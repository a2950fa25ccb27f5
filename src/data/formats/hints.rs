//! What a reader may need to know besides a file's bytes.

use crate::options::Layout;

#[derive(Clone, Copy)]
pub struct Hints<'a> {
    /// The file's name.
    pub name: &'a str,
    pub layout: &'a Layout,
    /// Words that mark a row as the header.
    pub column_names: &'a [&'a str],
    /// The columns of lists that are read from Parquet and Arrow, besides those that the user names.
    pub list_names: &'a [&'a str],
    /// Whether a file of texts without labels is acceptable, because its name is the label or none is needed.
    pub bare_texts: bool,
}

impl Hints<'_> {
    /// Whether the file's name ends in one of `extensions`, before any `.gz`.
    pub fn has_extension(&self, extensions: &[&str]) -> bool {
        let name = self.name.to_lowercase();
        name.strip_suffix(".gz").unwrap_or(&name).rsplit_once('.').is_some_and(|(_, own)| extensions.contains(&own))
    }
}

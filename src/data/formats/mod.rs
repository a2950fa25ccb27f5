//! A reader for each file format. Each gives a [`Grid`] of text, and knows nothing of texts and labels.

mod delimited;
mod grid;
mod header;
mod json;
mod lines;
mod nested;
mod parquet;
mod workbook;

use std::io::Read;

pub use grid::Grid;

use crate::study::{Format, Layout};
use crate::system::error::{Error, Result};
use crate::text::encoding;

/// The most that a compressed file may unpack to.
const UNPACKED_LIMIT: u64 = 2 << 30;

/// What a reader may need to know besides the bytes.
#[derive(Clone, Copy)]
pub struct Hints<'a> {
    pub name: &'a str,
    pub layout: &'a Layout,
    /// Words that mark a row as the header.
    pub column_names: &'a [&'a str],
    /// A file of bare texts would do, because its name can be the label or no label is needed.
    pub bare_texts: bool,
}

impl Hints<'_> {
    fn extension(&self) -> String {
        let name = self.name.to_lowercase();
        name.strip_suffix(".gz")
            .unwrap_or(&name)
            .rsplit_once('.')
            .map_or(String::new(), |(_, extension)| extension.into())
    }
}

/// Reads `bytes` in whatever format they turn out to have.
pub fn read(bytes: Vec<u8>, hints: Hints<'_>) -> Result<Grid> {
    let bytes = if bytes.starts_with(&[0x1f, 0x8b]) { gunzip(&bytes)? } else { bytes };
    if bytes.starts_with(b"PAR1") {
        return parquet::read(bytes);
    }
    if bytes.starts_with(b"PK\x03\x04") || bytes.starts_with(&[0xd0, 0xcf, 0x11, 0xe0]) {
        return Ok(header::settle(workbook::read(&bytes, hints.layout.sheet.as_deref())?, hints));
    }
    let (text, note) = encoding::decode(bytes, hints.layout.encoding.as_deref())?;
    if text.trim().is_empty() {
        return Err(Error::input("the file is empty").help("give a file with a row for each example"));
    }
    let mut grid = match hints.layout.format.unwrap_or_else(|| detect(&text, hints)) {
        Format::Json => json::read(&text)?,
        Format::Delimited => header::settle(delimited::read(&text, hints)?, hints),
        Format::LabelFirst => lines::labelled(&text)?,
        Format::Lines => lines::bare(&text, hints)?,
    };
    grid.notes.extend(note);
    Ok(grid)
}

/// A file that a program wrote, whose header has some of `column_names`.
pub fn read_table(bytes: Vec<u8>, name: &str, column_names: &[&str]) -> Result<Grid> {
    let grid = read(bytes, Hints { name, layout: &Layout::default(), column_names, bare_texts: false })?;
    grid.check_widths().map(|()| grid)
}

fn detect(text: &str, hints: Hints<'_>) -> Format {
    let extension = hints.extension();
    if ["json", "jsonl", "ndjson"].contains(&extension.as_str()) || json::looks_like(text) {
        Format::Json
    } else if text.trim_start().starts_with(lines::FASTTEXT) {
        Format::LabelFirst
    } else if ["csv", "tsv", "tab"].contains(&extension.as_str())
        || hints.layout.separator.is_some()
        || delimited::looks_like(text)
    {
        Format::Delimited
    } else if lines::look_labelled(text, hints.bare_texts) {
        Format::LabelFirst
    } else if hints.bare_texts {
        Format::Lines
    } else {
        Format::Delimited
    }
}

pub fn gunzip(bytes: &[u8]) -> Result<Vec<u8>> {
    let mut unpacked = Vec::new();
    flate2::read::MultiGzDecoder::new(bytes).take(UNPACKED_LIMIT + 1).read_to_end(&mut unpacked).map_err(|error| {
        Error::input(format!("the gzip data is damaged: {error}")).help("copy or download the file again")
    })?;
    if unpacked.len() as u64 > UNPACKED_LIMIT {
        return Err(
            Error::input("it unpacks to more than 2 GiB").help("unpack it yourself, or take a sample of its rows")
        );
    }
    Ok(unpacked)
}

/// A number as a spreadsheet may have saved it, with a decimal point or a decimal comma.
pub fn number(text: &str) -> Option<f64> {
    let text = text.trim();
    let parsed = text.parse().ok().or_else(|| text.contains(',').then(|| text.replacen(',', ".", 1).parse().ok())?);
    parsed.filter(|number: &f64| number.is_finite())
}

//! Texts in one file and their labels in another, line by line, as TweetEval has them.

use std::collections::HashSet;

use crate::data::columns::LABELS;
use crate::data::formats::{self, Grid, lines, number};
use crate::options::Layout;
use crate::stats::entities::are_entity_tags;
use crate::system::error::{Error, Result};

/// Whether `lines` are labels and not texts: numbers, a few short values that recur, or the tags of entities.
pub fn are_labels<'a>(name: &str, lines: impl Iterator<Item = &'a str>) -> bool {
    let lines: Vec<&str> = lines.map(str::trim).filter(|line| !line.is_empty()).take(2000).collect();
    let distinct = lines.iter().collect::<HashSet<_>>().len();
    let is_called_so = name.rsplit(['/', '\\']).next().is_some_and(|name| name.to_lowercase().contains("label"));
    let are_short = lines.iter().map(|line| line.len()).sum::<usize>() < 40 * lines.len();
    are_short && (distinct * 3 <= lines.len() || is_called_so && distinct < lines.len())
        || lines.len() > 1 && lines[1..].iter().all(|line| number(line).is_some() && !line.contains(','))
        || are_entity_tags(lines.iter().flat_map(|line| line.split_whitespace()))
}

/// The error for a file of labels that has no file of texts to go with it.
pub fn unpaired() -> Error {
    Error::input("the file seems to hold labels, and no texts").help(
        "give just two files, the texts and their labels; if its lines are the texts of one class, set --format lines",
    )
}

/// `None` unless exactly one of the two files holds labels. Each file is its name and its bytes.
pub fn read(files: [(&str, &[u8]); 2], layout: &Layout) -> Result<Option<Grid>> {
    let decoded =
        files.map(|(name, bytes)| formats::text(bytes.to_vec(), layout).map(|(text, note)| (name, text, note)));
    let [Ok(first), Ok(second)] = decoded else { return Ok(None) };
    let holds_labels = |(name, text, _): &(&str, String, _)| {
        let is_table = lines::filled(text).take(20).any(|(line, _)| line.contains('\t') || line.starts_with('{'));
        !is_table && are_labels(name, lines::filled(text).map(|(line, _)| line))
    };
    let (texts, labels) = match (holds_labels(&first), holds_labels(&second)) {
        (false, true) => (first, second),
        (true, false) => (second, first),
        _ => return Ok(None),
    };
    let [text_lines, label_lines] = [&texts, &labels].map(|(name, text, _)| {
        // A CSV file of one column has quotes around any line with a comma.
        let is_csv = name.to_lowercase().trim_end_matches(".gz").ends_with(".csv");
        let unquoted =
            |line: &str| Some(line.strip_prefix('"')?.strip_suffix('"')?.replace("\"\"", "\"")).filter(|_| is_csv);
        lines::all(text.trim_end())
            .map(|(line, _)| unquoted(line).unwrap_or_else(|| line.into()))
            .collect::<Vec<String>>()
    });
    if text_lines.len() != label_lines.len() {
        return Err(Error::input(format!(
            "{} seems to hold the labels of {}, but they differ in length",
            labels.0, texts.0
        ))
        .found(format!("{} lines of texts, and {} of labels", text_lines.len(), label_lines.len()))
        .help("give each text one line and one label; if each file holds the texts of one class, set --format lines"));
    }
    let is_header = |line: &String| {
        LABELS.contains(&line.trim().to_lowercase().as_str()) || text_lines[0].trim().eq_ignore_ascii_case("text")
    };
    let has_header = layout.header.unwrap_or_else(|| is_header(&label_lines[0]));
    let mut grid = Grid::new(format!("a text on each line, with its label on the same line of {}", labels.0));
    grid.header = vec!["text".into(), "label".into()];
    grid.notes.extend(texts.2.clone().into_iter().chain(labels.2.iter().map(|note| format!("the labels are {note}"))));
    for ((text, label), number) in text_lines.iter().zip(&label_lines).zip(1..).skip(usize::from(has_header)) {
        grid.push_row([text, label], number)?;
    }
    grid.source = Some(texts.0.into());
    Ok(Some(grid))
}

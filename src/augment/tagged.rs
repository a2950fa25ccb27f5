//! Lets a method that edits text rewrite a tagged sentence. The words of its entities are kept as they are, like a
//! question's answers, and every other word of the new sentence is tagged `O`.

use std::ops::Range;

use super::edit::Draft;
use crate::data::Example;
use crate::stats::entities::{self, are_bio};
use crate::system::error::{Error, Result};
use crate::text::words::between_spaces;

/// The words of each entity of `tags`, whose names are `classes`.
pub fn mentions(tags: &[u32], classes: &[String]) -> Vec<Range<usize>> {
    let found = entities::entities(tags.iter().map(|&tag| entities::parse(&classes[tag as usize])));
    found.into_iter().map(|entity| entity.words).collect()
}

/// Applies `edit` to a tagged `sentence`, and gives what `edit` returns.
pub fn rewrite<T>(sentence: &mut Example, classes: &[String], edit: impl FnOnce(&mut Draft) -> Result<T>) -> Result<T> {
    let tags = sentence.tags.clone().unwrap_or_default();
    let bytes = between_spaces(&sentence.text);
    let mentions = mentions(&tags, classes);
    let kept = mentions.iter().map(|words| bytes[words.start].start..bytes[words.end - 1].end).collect();
    let mut draft = Draft { text: sentence.text.clone(), kept };
    let returned = edit(&mut draft)?;
    if draft.text == sentence.text {
        return Ok(returned);
    }
    let outside = classes.iter().position(|tag| tag == "O").filter(|_| are_bio(classes)).ok_or_else(|| {
        Error::input("this method makes new words, and there is no tag O to give them")
            .help("for plain tags, such as parts of speech, use the method lwtr")
    })?;
    let (mut words, mut new_tags, mut done) = (Vec::new(), Vec::new(), 0);
    let end = draft.text.len();
    for (bytes, own) in draft.kept.iter().cloned().zip(mentions).chain([(end..end, 0..0)]) {
        words.extend(draft.text[done..bytes.start].split_whitespace());
        new_tags.resize(words.len(), outside as u32);
        words.extend(draft.text[bytes.clone()].split_whitespace());
        new_tags.extend(&tags[own]);
        done = bytes.end;
    }
    (sentence.text, sentence.tags) = (words.join(" "), Some(new_tags.into()));
    Ok(returned)
}

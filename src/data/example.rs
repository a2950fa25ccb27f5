//! One example: its texts, and its label, answers or tags.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::ops::Range;

use unicode_normalization::UnicodeNormalization;

/// A text or a pair of texts with its label, a question on a context with its answers, or a sentence with its tags.
#[derive(Debug, Clone, PartialEq)]
pub struct Example {
    pub text: String,
    /// The second text of a pair, or a question's context.
    pub text_b: Option<String>,
    pub label: Label,
    /// Present only for a question.
    pub gold: Option<Box<Gold>>,
    /// Present only for a tagged sentence, whose words are `text.split(' ')`. Each word's tag is an index into the
    /// dataset's `classes`.
    pub tags: Option<Box<[u32]>>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Label {
    /// An index into the dataset's `classes`.
    Class(u32),
    Value(f64),
    /// The label of a question, of a tagged sentence, and of a text that nobody has labelled.
    Unknown,
}

/// A question's id and answers.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Gold {
    pub id: String,
    /// Every answer that counts as right. An unanswerable question has none.
    pub answers: Vec<String>,
    /// Where the answers are in the context, in bytes. A model is trained on the first.
    pub spans: Vec<Range<usize>>,
    /// Whether the question's file gives no answers at all, as a test file may not.
    pub unlabelled: bool,
}

impl Gold {
    /// The different answers in sorted order, one to a line.
    pub(super) fn spelt(&self) -> String {
        let answers: BTreeSet<&str> = self.answers.iter().map(|answer| answer.trim()).collect();
        answers.into_iter().collect::<Vec<_>>().join("\n")
    }
}

impl Label {
    /// The label as a file would have it.
    pub fn spelt(self, classes: &[String]) -> String {
        match self {
            Self::Class(class) => classes[class as usize].clone(),
            Self::Value(value) => value.to_string(),
            Self::Unknown => String::new(),
        }
    }

    /// The class's index, or the value.
    pub fn number(self) -> f64 {
        match self {
            Self::Class(class) => f64::from(class),
            Self::Value(value) => value,
            Self::Unknown => f64::NAN,
        }
    }
}

impl Example {
    pub fn new(text: String, text_b: Option<String>, label: Label) -> Self {
        Self { text, text_b, label, gold: None, tags: None }
    }

    /// A key that two examples share if their texts differ only in case and spacing. Questions must also share an id.
    pub fn identity(&self) -> String {
        let mut identity = String::with_capacity(self.text.len());
        let parts = [Some(&self.text), self.text_b.as_ref(), self.gold.as_ref().map(|gold| &gold.id)];
        for (index, text) in parts.into_iter().flatten().enumerate() {
            identity.extend((index > 0).then_some('\t'));
            for (index, word) in composed(text).to_lowercase().split_whitespace().enumerate() {
                identity.extend((index > 0).then_some(' '));
                identity.push_str(word);
            }
        }
        identity
    }

    pub fn words(&self) -> usize {
        self.text.split_whitespace().count() + self.text_b.as_ref().map_or(0, |text| text.split_whitespace().count())
    }

    /// A copy that does not depend on how the file was saved. See [`tidy`].
    pub fn tidied(&self) -> Self {
        // A context must not change, because the answers' offsets point into it.
        let second = |text: &String| if self.gold.is_some() { text.clone() } else { tidy(text).into_owned() };
        Self {
            text: tidy(&self.text).into(),
            text_b: self.text_b.as_ref().map(second),
            label: self.label,
            gold: self.gold.clone(),
            tags: self.tags.clone(),
        }
    }

    /// A question's context. It is empty for any other kind of example.
    pub fn context(&self) -> &str {
        self.text_b.as_deref().filter(|_| self.gold.is_some()).unwrap_or_default()
    }

    /// A question's id and answers. They are empty for any other kind of example.
    pub fn gold(&self) -> &Gold {
        static NONE: Gold = Gold { id: String::new(), answers: Vec::new(), spans: Vec::new(), unlabelled: true };
        self.gold.as_deref().unwrap_or(&NONE)
    }
}

/// `text` without outer spaces, with LF for every line end, and with accents composed.
pub fn tidy(text: &str) -> Cow<'_, str> {
    let text = composed(text.trim());
    if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n").into() } else { text }
}

/// `text` in Unicode's composed form. macOS, for one, may store `é` as `e` followed by an accent.
pub fn composed(text: &str) -> Cow<'_, str> {
    if text.is_ascii() { text.into() } else { text.nfc().collect() }
}

//! The options that say how to read a data file.

use std::path::PathBuf;

use clap::{Args, ValueEnum};
use serde::{Deserialize, Serialize};

/// How to read a data file. Whatever is left out is detected.
#[derive(Debug, Clone, Default, Args)]
#[command(next_help_heading = "Reading the data (detected when left out)")]
#[non_exhaustive]
pub struct Layout {
    /// The column of texts, by name or by number from 1; title+body joins two
    #[arg(long, value_name = "COLUMN")]
    pub text: Option<String>,
    /// The column of each pair's second text
    #[arg(long, value_name = "COLUMN")]
    pub text_b: Option<String>,
    /// The column of labels; toxic+insult takes a column for each label
    #[arg(long, value_name = "COLUMN")]
    pub label: Option<String>,
    /// A column whose equal values stay on one side of every split
    #[arg(long, value_name = "COLUMN")]
    pub group: Option<String>,
    /// What a model is to predict
    #[arg(long)]
    pub task: Option<TaskKind>,
    /// Cut numeric labels into this many classes of equal width
    #[arg(long, value_name = "N")]
    pub bins: Option<u32>,
    /// The kind of text file
    #[arg(long)]
    pub format: Option<Format>,
    /// The character between fields; "tab" for a tab
    #[arg(long, value_name = "CHARACTER")]
    pub separator: Option<String>,
    /// Whether the first row names the columns
    #[arg(long, value_name = "BOOL")]
    pub header: Option<bool>,
    /// Whether double quotes enclose fields, or all quotes are plain text
    #[arg(long, value_name = "BOOL")]
    pub quotes: Option<bool>,
    /// The text encoding, such as utf-8 or windows-1252
    #[arg(long, value_name = "NAME")]
    pub encoding: Option<String>,
    /// The sheet of a workbook
    #[arg(long, value_name = "NAME")]
    pub sheet: Option<String>,
    /// A folder with copies of the catalogue's datasets. Without one, `AUGSTUDY_DATA` may name it.
    #[arg(skip)]
    pub data_dir: Option<PathBuf>,
}

/// What a model is asked for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum TaskKind {
    /// One of several classes
    Classification,
    /// A number
    Regression,
    /// The span of a context that answers a question
    Qa,
    /// Any number of labels for each text
    #[value(name = "multi_label", alias = "multi-label")]
    #[serde(alias = "multi-label")]
    MultiLabel,
    /// A tag for each word, such as the entity that it is part of
    Tagging,
}

/// The layouts of a text file.
#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Format {
    /// Fields with a separator between them: CSV or TSV
    Delimited,
    /// JSON or JSON Lines
    Json,
    /// A label, a space and a text on each line, as in fastText
    LabelFirst,
    /// A text on each line; the file's name is the label
    Lines,
    /// A text, `@` and a label on each line
    LabelLast,
    /// A word and its tags on each line, and a blank line after each sentence: CoNLL or CoNLL-U
    Conll,
}

//! The one error type: a cause, what was found, and a remedy.

use std::fmt;
use std::path::Path;

/// The result of anything here that can fail.
pub type Result<T> = std::result::Result<T, Error>;

/// What went wrong, in words meant for the user.
#[derive(Debug, Clone)]
pub struct Error {
    kind: Kind,
    cause: String,
    found: Option<String>,
    help: Option<String>,
    /// The key or the value of a study file that it is about.
    subject: Option<Box<str>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Kind {
    Input,
    Failure,
    #[cfg(feature = "train")]
    OutOfMemory,
}

impl Error {
    /// A failure of your own trainer or augmenter.
    pub fn other(cause: impl fmt::Display) -> Self {
        Self::failure(cause.to_string())
    }

    /// A fault in what the user gave: a file, a flag or a setting.
    pub(crate) fn input(cause: impl Into<String>) -> Self {
        Self { kind: Kind::Input, cause: cause.into(), found: None, help: None, subject: None }
    }

    /// Any other fault: the disk, the network, a device.
    pub(crate) fn failure(cause: impl Into<String>) -> Self {
        Self { kind: Kind::Failure, ..Self::input(cause) }
    }

    /// A GPU is full, so the same work may succeed with less beside it.
    #[cfg(feature = "train")]
    pub(crate) fn out_of_memory(cause: impl Into<String>) -> Self {
        Self { kind: Kind::OutOfMemory, ..Self::input(cause) }
    }

    #[cfg(feature = "train")]
    pub(crate) fn is_out_of_memory(&self) -> bool {
        self.kind == Kind::OutOfMemory
    }

    /// Names the key or the value that is at fault, so that a study file's line can be found.
    pub(crate) fn about(self, subject: &str) -> Self {
        Self { subject: Some(subject.into()), ..self }
    }

    pub(crate) fn subject(&self) -> Option<&str> {
        self.subject.as_deref()
    }

    pub(crate) fn found(self, found: impl Into<String>) -> Self {
        Self { found: Some(found.into()), ..self }
    }

    pub(crate) fn help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }

    /// Puts the file, or the part of it, in front of the cause.
    pub(crate) fn at(self, place: impl fmt::Display) -> Self {
        Self { cause: format!("{place}: {}", self.cause), ..self }
    }

    pub(crate) fn reading(path: &Path, error: &std::io::Error) -> Self {
        let path = path.display();
        if error.kind() == std::io::ErrorKind::NotFound {
            Self::input(format!("{path} does not exist")).help("check the path and its spelling")
        } else {
            Self::input(format!("cannot read {path}: {error}")).help("check that it is a file that you may read")
        }
    }

    pub(crate) fn writing(path: &Path, error: impl fmt::Display) -> Self {
        Self::failure(format!("cannot write {}: {error}", path.display()))
            .help("check the folder's permissions and free space, then run the command again")
    }

    /// A name that is not among the `known` ones; suggests the nearest.
    pub(crate) fn unknown<S: AsRef<str>>(what: &str, name: &str, known: &[S]) -> Self {
        let known: Vec<&str> = known.iter().map(AsRef::as_ref).collect();
        let likeness = |other: &str| strsim::jaro_winkler(&name.to_lowercase(), &other.to_lowercase());
        let nearest = known.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
        let choices = known.join(", ");
        Self::input(format!("unknown {what} `{name}`")).about(name).help(match nearest {
            Some(nearest) if likeness(nearest) > 0.75 => {
                format!("did you mean `{nearest}`? The choices are: {choices}")
            }
            _ => format!("the choices are: {choices}"),
        })
    }

    /// The exit status for a program that ends on this error: 2 for bad input, 1 otherwise.
    pub fn exit_status(&self) -> u8 {
        if self.kind == Kind::Input { 2 } else { 1 }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}", self.cause)?;
        if let Some(found) = &self.found {
            write!(out, "\n  found: {found}")?;
        }
        if let Some(help) = &self.help {
            write!(out, "\n  help: {help}")?;
        }
        Ok(())
    }
}

impl std::error::Error for Error {}

impl From<polars::error::PolarsError> for Error {
    fn from(error: polars::error::PolarsError) -> Self {
        Self::failure(error.to_string())
    }
}

#[cfg(feature = "train")]
impl From<candle_core::Error> for Error {
    /// candle boxes the CUDA driver's errors, so only their text says that the card is full.
    fn from(error: candle_core::Error) -> Self {
        let cause = error.to_string();
        if cause.contains("CUDA_ERROR_OUT_OF_MEMORY") { Self::out_of_memory(cause) } else { Self::failure(cause) }
    }
}

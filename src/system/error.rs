//! The one error type: a cause, what was found, and a remedy.

use std::fmt;
use std::path::Path;

/// The result of anything here that can fail.
pub type Result<T> = std::result::Result<T, Error>;

/// What went wrong, in words meant for the user.
#[derive(Debug, Clone)]
pub struct Error {
    bad_input: bool,
    cause: String,
    found: Option<String>,
    help: Option<String>,
}

impl Error {
    /// A fault in what the user gave: a file, a flag or a setting.
    pub(crate) fn input(cause: impl Into<String>) -> Self {
        Self { bad_input: true, cause: cause.into(), found: None, help: None }
    }

    /// Any other fault: the disk, the network, a device.
    pub(crate) fn failure(cause: impl Into<String>) -> Self {
        Self { bad_input: false, ..Self::input(cause) }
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
        Self::input(format!("unknown {what} `{name}`")).help(match nearest {
            Some(nearest) if likeness(nearest) > 0.75 => {
                format!("did you mean `{nearest}`? The choices are: {choices}")
            }
            _ => format!("the choices are: {choices}"),
        })
    }

    /// The exit status for a program that ends on this error: 2 for bad input, 1 otherwise.
    pub fn exit_status(&self) -> u8 {
        if self.bad_input { 2 } else { 1 }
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
    fn from(error: candle_core::Error) -> Self {
        Self::failure(error.to_string())
    }
}

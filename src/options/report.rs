//! The options of `report`.

use std::path::PathBuf;

/// Where reports go, and what they are made with.
#[derive(Debug, Clone, clap::Args)]
#[non_exhaustive]
pub struct ReportOptions {
    /// The folder that holds a report for each study
    #[arg(long, value_name = "DIR", default_value = "reports")]
    pub out: PathBuf,
    /// A folder of templates to use in place of the built-in ones of the same names
    #[arg(long, value_name = "DIR")]
    pub templates: Option<PathBuf>,
}

impl Default for ReportOptions {
    fn default() -> Self {
        Self { out: "reports".into(), templates: None }
    }
}

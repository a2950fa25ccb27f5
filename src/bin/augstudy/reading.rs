use std::path::PathBuf;

use augstudy::Layout;

/// How data files are found and read.
#[derive(clap::Args)]
pub struct Reading {
    /// A folder with copies of the catalogue's datasets [default: $AUGSTUDY_DATA]
    #[arg(long, value_name = "DIR")]
    pub data_dir: Option<PathBuf>,
    #[command(flatten)]
    layout: Layout,
}

impl Reading {
    pub fn layout(&self) -> Layout {
        let mut layout = self.layout.clone();
        layout.data_dir.clone_from(&self.data_dir);
        layout
    }
}

//! Where each sequence lies in a batch without padding.

use std::ops::Range;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Packing {
    /// The first row of each sequence, followed by the total number of rows.
    bounds: Vec<usize>,
}

impl Packing {
    pub fn new(lengths: impl IntoIterator<Item = usize>) -> Self {
        let mut bounds = vec![0];
        for length in lengths {
            bounds.push(bounds[bounds.len() - 1] + length);
        }
        Self { bounds }
    }

    /// `count` sequences of one row each.
    pub fn singles(count: usize) -> Self {
        Self { bounds: (0..=count).collect() }
    }

    pub fn sequences(&self) -> usize {
        self.bounds.len() - 1
    }

    pub fn rows(&self) -> usize {
        self.bounds[self.sequences()]
    }

    pub fn longest(&self) -> usize {
        self.spans().map(|span| span.len()).max().unwrap_or(0)
    }

    pub fn spans(&self) -> impl Iterator<Item = Range<usize>> + '_ {
        self.bounds.windows(2).map(|pair| pair[0]..pair[1])
    }

    pub fn first_rows(&self) -> Vec<u32> {
        self.spans().map(|span| span.start as u32).collect()
    }

    pub fn last_rows(&self) -> Vec<u32> {
        self.spans().map(|span| span.end as u32 - 1).collect()
    }

    /// For each sequence, the row of its token number `time`, or `None` if it has no such token. With `reverse`, tokens
    /// are counted from the end.
    pub fn rows_at(&self, time: usize, reverse: bool) -> impl Iterator<Item = Option<usize>> + '_ {
        self.spans()
            .map(move |span| (time < span.len()).then(|| if reverse { span.end - 1 - time } else { span.start + time }))
    }
}

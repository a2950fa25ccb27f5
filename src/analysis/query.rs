//! The few verbs in which the analysis is written, over eager polars frames.
//!
//! The eager `GroupBy` has no `head`, and its means add in an order of their own, which would change the last digit of
//! published numbers. So these verbs take polars' groups, and apply `head` or one of our statistics to each.

use polars::prelude::{
    Column, DataFrame, DataFrameJoinOps, DataType, GroupsIndicator, IdxCa, IdxSize, JoinArgs, JoinType,
    MaintainOrderJoin, SortMultipleOptions,
};

/// The analysis builds every frame that it queries, so no input can make a query fail.
const OWN: &str = "the analysis made this frame and its columns";

/// A frame with a row for each item, and a column for each `"name" => value`.
macro_rules! table {
    ($($columns:tt)*) => {
        $crate::results::frame!($($columns)*).expect("every column has a value for each row")
    };
}
pub(super) use table;

pub trait Query {
    /// A stable sort. A name that starts with `-` sorts downwards. Missing values come first.
    fn sorted(&self, by: &[&str]) -> DataFrame;
    /// The rows of each group, with the groups in the order in which they are first met.
    fn groups(&self, keys: &[&str]) -> Vec<Vec<usize>>;
    /// The first rows of each group: as many as the group's value in the column `count`.
    fn head_by(&self, keys: &[&str], count: &str) -> DataFrame;
    /// The first row of each group.
    fn first_by(&self, keys: &[&str]) -> DataFrame;
    /// A row for each group, with its keys and, under `name`, a statistic of its values in `column`.
    fn reduce_by(&self, keys: &[&str], column: &str, name: &str, statistic: fn(&[f64]) -> f64) -> DataFrame;
    /// An inner join that keeps the order of the rows. A name that both frames have gets `_right` for the other's.
    fn joined(&self, other: &DataFrame, on: &[&str]) -> DataFrame;
    /// The same, and rows without a partner stay.
    fn left_joined(&self, other: &DataFrame, on: &[&str]) -> DataFrame;
    /// With a further column, computed from others.
    fn with<const N: usize>(
        &self,
        name: &str,
        from: [&str; N],
        value: fn([Option<f64>; N]) -> Option<f64>,
    ) -> DataFrame;
    /// Only these columns, each as `(name, new name)`.
    fn renamed(&self, columns: &[(&str, &str)]) -> DataFrame;
    /// The rows in which `column` is true, or has the text `value`.
    fn where_true(&self, column: &str) -> DataFrame;
    fn where_is(&self, column: &str, value: &str) -> DataFrame;
    fn numbers(&self, column: &str) -> Vec<Option<f64>>;
    /// A column of places in some list, such as `trial`.
    fn places(&self, column: &str) -> Vec<usize>;
}

impl Query for DataFrame {
    fn sorted(&self, by: &[&str]) -> DataFrame {
        let downwards = by.iter().map(|name| name.starts_with('-'));
        let options = SortMultipleOptions::new().with_order_descending_multi(downwards).with_maintain_order(true);
        self.sort(by.iter().map(|name| name.trim_start_matches('-')), options).expect(OWN)
    }

    fn groups(&self, keys: &[&str]) -> Vec<Vec<usize>> {
        if self.height() == 0 {
            return Vec::new();
        }
        let rows = |group: GroupsIndicator<'_>| match group {
            GroupsIndicator::Idx((_, rows)) => rows.iter().map(|&row| row as usize).collect(),
            GroupsIndicator::Slice([first, count]) => (first as usize..(first + count) as usize).collect(),
        };
        self.group_by_stable(keys).expect(OWN).get_groups().iter().map(rows).collect()
    }

    fn head_by(&self, keys: &[&str], count: &str) -> DataFrame {
        let counts = self.places(count);
        rows_of(self, self.groups(keys).iter().flat_map(|rows| rows.iter().take(counts[rows[0]])))
    }

    fn first_by(&self, keys: &[&str]) -> DataFrame {
        rows_of(self, self.groups(keys).iter().map(|rows| &rows[0]))
    }

    fn reduce_by(&self, keys: &[&str], column: &str, name: &str, statistic: fn(&[f64]) -> f64) -> DataFrame {
        let (groups, values) = (self.groups(keys), self.numbers(column));
        // A group that lacks a value has no statistic.
        let reduced =
            |rows: &Vec<usize>| Some(statistic(&rows.iter().map(|&row| values[row]).collect::<Option<Vec<_>>>()?));
        let firsts = rows_of(&self.select(keys).expect(OWN), groups.iter().map(|rows| &rows[0]));
        beside(&firsts, name, groups.iter().map(reduced).collect())
    }

    fn joined(&self, other: &DataFrame, on: &[&str]) -> DataFrame {
        join(self, other, on, JoinType::Inner)
    }

    fn left_joined(&self, other: &DataFrame, on: &[&str]) -> DataFrame {
        join(self, other, on, JoinType::Left)
    }

    fn with<const N: usize>(
        &self,
        name: &str,
        from: [&str; N],
        value: fn([Option<f64>; N]) -> Option<f64>,
    ) -> DataFrame {
        let columns = from.map(|column| self.numbers(column));
        beside(self, name, (0..self.height()).map(|row| value(columns.each_ref().map(|column| column[row]))).collect())
    }

    fn renamed(&self, columns: &[(&str, &str)]) -> DataFrame {
        let column = |&(name, new): &(&str, &str)| self.column(name).expect(OWN).clone().with_name(new.into());
        DataFrame::new(self.height(), columns.iter().map(column).collect()).expect(OWN)
    }

    fn where_true(&self, column: &str) -> DataFrame {
        self.column(column).and_then(Column::bool).and_then(|mask| self.filter(mask)).expect(OWN)
    }

    fn where_is(&self, column: &str, value: &str) -> DataFrame {
        use polars::prelude::ChunkCompareEq;
        self.column(column).and_then(Column::str).and_then(|texts| self.filter(&texts.equal(value))).expect(OWN)
    }

    fn numbers(&self, column: &str) -> Vec<Option<f64>> {
        let numbers = self.column(column).and_then(|column| column.cast(&DataType::Float64)).expect(OWN);
        numbers.f64().expect(OWN).iter().collect()
    }

    fn places(&self, column: &str) -> Vec<usize> {
        self.numbers(column).into_iter().map(|place| place.expect(OWN) as usize).collect()
    }
}

fn rows_of<'a>(frame: &DataFrame, rows: impl Iterator<Item = &'a usize>) -> DataFrame {
    frame.take(&IdxCa::from_vec("".into(), rows.map(|&row| row as IdxSize).collect())).expect(OWN)
}

fn beside(frame: &DataFrame, name: &str, values: Vec<Option<f64>>) -> DataFrame {
    frame.hstack(&[Column::new(name.into(), values)]).expect(OWN)
}

fn join(left: &DataFrame, right: &DataFrame, on: &[&str], how: JoinType) -> DataFrame {
    let arguments = JoinArgs { maintain_order: MaintainOrderJoin::LeftRight, ..JoinArgs::new(how) };
    left.join(right, on, on, arguments, None).expect(OWN)
}

/// A score as it is ranked. Means that differ only by rounding are tied.
pub fn for_ranking(score: f64) -> f64 {
    (score * 1e9).round()
}

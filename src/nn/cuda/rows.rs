//! Operations that move rows about: lookups, gathers, joins and pooling.

use super::launch::{Cells, Kernel};
use super::map;
use super::state::Cuda;
use super::value::{Matrix, Shape, Value, padded};
use crate::nn::{NO_ROW, Packing, Param};
use crate::system::error::{Error, Result};

/// This bit of an index says that it points into a table's trained rows, and not into its starting values.
const TRAINED: u32 = 1 << 31;
/// The most tables that one lookup can sum: words, positions and segments.
const MOST_TABLES: usize = 3;

/// What a lookup reads, as addresses: an index for each output row, the matrix that it points into, and for a table
/// also its trained rows and its weight decay so far.
type Source = (Option<u64>, Option<Cells>, Option<Cells>, Option<u64>);

fn look_up(engine: &mut Cuda, shape: Shape, sources: [Source; MOST_TABLES]) -> Result<Matrix> {
    let out = engine.matrix(shape)?;
    let kernel = Kernel::new("lookup", [shape.rows / 8, shape.column_blocks(), 1], 256);
    engine.queue().launch(kernel.with((&out, shape.cols, sources)));
    Ok(out)
}

/// The positions of an index, grouped by the row that they read. A row's gradient is the sum over its group.
struct Groups {
    /// The row of each group, in ascending order.
    rows: Vec<u32>,
    /// Where each group starts in `members`.
    starts: Vec<u32>,
    members: Vec<u32>,
}

impl Groups {
    fn of(index: &[u32]) -> Self {
        let pairs = index.iter().zip(0..).filter(|(row, _)| **row != NO_ROW);
        let mut pairs: Vec<u64> = pairs.map(|(&row, place)| u64::from(row) << 32 | place).collect();
        pairs.sort_unstable();
        let (mut rows, mut starts) = (Vec::new(), Vec::new());
        for (pair, start) in pairs.iter().zip(0..) {
            let row = (pair >> 32) as u32;
            if rows.last() != Some(&row) {
                rows.push(row);
                starts.push(start);
            }
        }
        Self { rows, starts, members: pairs.into_iter().map(|pair| pair as u32).collect() }
    }

    /// Adds an empty group for each unread row before the last row that was read.
    fn without_gaps(self) -> Self {
        let mut starts = Vec::new();
        self.rows.iter().zip(self.starts).for_each(|(&row, start)| starts.resize(row as usize + 1, start));
        Self { rows: (0..starts.len() as u32).collect(), starts, members: self.members }
    }

    /// The kernel that sums each of `count` groups of the rows of `dy` into `gradient`. The caller adds the last
    /// arguments, which only a table uses.
    fn collect(&self, engine: &mut Cuda, gradient: Cells, count: usize, dy: &Matrix) -> Result<Kernel> {
        let bounds = engine.queue().padded_input(&self.starts, count + 1, self.members.len() as u32)?;
        let members = engine.queue().padded_input(&self.members, dy.rows, 0)?;
        let kernel = Kernel::new("collect", [count, dy.shape().column_blocks(), 1], 256);
        Ok(kernel.with((gradient, dy, bounds, members, dy.cols)))
    }
}

pub fn embed(engine: &mut Cuda, lookups: &[(Param, &[u32])]) -> Result<Value> {
    if lookups.len() > MOST_TABLES {
        return Err(Error::failure(format!("the CUDA engine sums at most {MOST_TABLES} tables")));
    }
    let (rows, mut sources) = (lookups[0].1.len(), [Source::default(); MOST_TABLES]);
    for (source, &(table, ids)) in sources.iter_mut().zip(lookups) {
        let (slot, queue) = (engine.store.slot(table), engine.queue.get_mut());
        let place =
            |&id: &u32| if slot.places[id as usize] == NO_ROW { id } else { slot.places[id as usize] | TRAINED };
        let index = queue.padded_input(&ids.iter().map(place).collect::<Vec<u32>>(), padded(rows), NO_ROW)?;
        *source = (Some(index), slot.start(), Some(engine.store.values(table)), Some(queue.input(&[slot.decayed])?));
    }
    let y = look_up(engine, Shape::f32(padded(rows), engine.store.slot(lookups[0].0).cols), sources)?;

    let kept = lookups.iter().filter(|_| engine.training());
    let lookups: Vec<(Param, Groups)> = kept.map(|&(table, ids)| (table, Groups::of(ids))).collect();
    Ok(engine.record(y, rows, move |engine, parts| {
        let dy = map::sum(engine, parts, None)?;
        for ((table, groups), (_, start, trained, decayed)) in lookups.into_iter().zip(sources) {
            let slot = engine.store.slot_mut(table);
            let count = dy.rows.min(slot.rows);
            let (places, newcomers): (Vec<u32>, Vec<u32>) = groups.rows.iter().map(|&row| slot.hold(row)).unzip();
            let [places, newcomers] = [places, newcomers].map(|list| engine.queue().padded_input(&list, count, NO_ROW));
            let (gradient, _) = engine.store.gradient_to_write(&[table]);
            let own = (places?, newcomers?, start, trained, engine.store.moments(table), decayed);
            let kernel = groups.collect(engine, gradient, count, &dy)?;
            engine.queue().launch(kernel.with(own));
        }
        Ok(())
    }))
}

pub fn gather(engine: &mut Cuda, x: &Value, rows: &[u32], span: usize) -> Result<Value> {
    let input = x.data.shape();
    // An output row is `span` input rows side by side. So it is looked up as `span` rows, and then reshaped.
    let stacked = Shape { rows: padded(rows.len() / span) * span, ..input };
    let index = engine.queue().padded_input(rows, stacked.rows, NO_ROW)?;
    let source = (Some(index), Some(x.data.cells), None, None);
    let y = look_up(engine, stacked, [source, Source::default(), Source::default()])?;
    let y = Matrix { rows: stacked.rows / span, cols: input.cols * span, ..y };

    let (groups, input_gradient) =
        (x.gradient.is_wanted().then(|| Groups::of(rows).without_gaps()), x.gradient.clone());
    Ok(engine.record(y, rows.len() / span, move |engine, parts| {
        let Some(groups) = groups else { return Ok(()) };
        let dy = Matrix { rows: stacked.rows, cols: input.cols, ..map::sum(engine, parts, None)? };
        let dx = engine.matrix(input)?;
        let kernel = groups.collect(engine, dx.cells, input.rows, &dy)?;
        engine.queue().launch(kernel.with([None::<Cells>; 7]));
        input_gradient.add(dx);
        Ok(())
    }))
}

/// Copies `cols` columns of every row. Each side is a matrix and its first column.
fn copy_columns(engine: &mut Cuda, to: (&Matrix, usize), from: (&Matrix, usize), cols: usize) {
    let sides = [to, from].map(|(matrix, first)| (matrix.cells.skip(first), matrix.cols));
    engine.queue().launch(Kernel::new("copy_columns", [to.0.rows, 1, 1], 128).with((sides, cols)));
}

pub fn join(engine: &mut Cuda, left: &Value, right: &Value) -> Result<Value> {
    let y = engine.matrix(Shape { cols: left.data.cols + right.data.cols, ..left.data.shape() })?;
    let sides = [(left, 0), (right, left.data.cols)].map(|(side, first)| {
        copy_columns(engine, (&y, first), (&side.data, 0), side.data.cols);
        (side.gradient.clone(), side.data.shape(), first)
    });
    Ok(engine.record(y, left.rows, move |engine, parts| {
        let dy = map::sum(engine, parts, None)?;
        for (gradient, shape, first) in sides {
            let dx = engine.matrix(shape)?;
            copy_columns(engine, (&dx, 0), (&dy, first), shape.cols);
            gradient.add(dx);
        }
        Ok(())
    }))
}

/// Runs the kernel `name`, which reduces each sequence to one row.
pub fn pool(engine: &mut Cuda, name: &'static str, x: &Value, packing: &Packing) -> Result<Value> {
    let (sequences, bounds, x) = (packing.sequences(), engine.bounds(packing)?, x.clone());
    let y = engine.zeros(Shape { rows: padded(sequences), ..x.data.shape() })?;
    let kernel = Kernel::new(name, [sequences, 1, 1], 128);
    engine.queue().launch(kernel.clone().with((&y, &x.data, None::<Cells>, bounds, y.cols)));
    Ok(engine.record(y, sequences, move |engine, parts| {
        let (dy, dx) = (map::sum(engine, parts, None)?, engine.zeros(x.data.shape())?);
        engine.queue().launch(kernel.with((&dx, &x.data, &dy, bounds, dx.cols)));
        x.gradient.add(dx);
        Ok(())
    }))
}

//! Which items each step of training takes, and the keys of its dropout masks.
//!
//! The steps depend only on the trial's random stream, so an interrupted trial can skip those that it has taken.

use super::recipe::Length;
use crate::stats::random::Stream;

/// The first two differ only in how they use the random stream. Both stay, so that stored trials can be repeated.
#[derive(Debug, Clone)]
pub enum Order {
    /// Each epoch shuffles the order of the epoch before it.
    Reshuffled,
    /// Each epoch has a permutation of its own.
    Permuted,
    /// For arms that must take the same steps however many rows they add. An epoch is as long as the original items
    /// would make it, and every batch is full. An original and the rows made from it take turns in its place, so arms
    /// that share a stream meet the same examples in the same order, and differ by little besides their rows.
    Paired {
        /// For each item, the index of its original. The originals come first, and are their own.
        originals: Vec<usize>,
        /// Whether an original with more rows comes up more often, as it must to even out classes.
        weighs_rows: bool,
    },
}

pub struct Step {
    pub items: Vec<usize>,
    /// One for each part of the batch that goes through the model at once.
    pub mask_keys: Vec<u64>,
}

pub struct Batches<'a> {
    pub order: &'a Order,
    pub items: usize,
    pub batch_size: usize,
    pub micro_batch: usize,
    pub length: Length,
    pub stream: Stream,
}

impl Batches<'_> {
    /// The items that an epoch goes through.
    fn epoch_length(&self) -> usize {
        match self.order {
            Order::Paired { originals, .. } => originals.iter().max().map_or(0, |last| last + 1),
            _ => self.items,
        }
    }

    pub fn per_epoch(&self) -> usize {
        self.epoch_length().div_ceil(self.batch_size)
    }

    pub fn count(&self) -> usize {
        self.length.in_steps(self.per_epoch())
    }

    pub fn steps(&self) -> impl Iterator<Item = Step> {
        let (orders, masks) = (self.stream.child("order"), self.stream.child("dropout"));
        let size = self.batch_size.min(self.epoch_length()).max(1);
        let epochs = 0..self.count().div_ceil(self.per_epoch().max(1));
        let sequences: Box<dyn Iterator<Item = Vec<usize>>> = match self.order {
            Order::Reshuffled => {
                let (mut rng, mut order) = (orders.rng(), (0..self.items).collect::<Vec<_>>());
                Box::new(epochs.map(move |_| {
                    rng.shuffle(&mut order);
                    order.clone()
                }))
            }
            Order::Permuted => Box::new(epochs.map(move |epoch| orders.child(epoch).rng().permutation(self.items))),
            Order::Paired { originals, weighs_rows } => {
                let count = self.count() * size;
                Box::new(std::iter::once(in_turns(originals, *weighs_rows, count, orders)))
            }
        };
        let batches = sequences.flat_map(move |order| order.chunks(size).map(<[usize]>::to_vec).collect::<Vec<_>>());
        let mut rng = masks.rng();
        batches.take(self.count()).enumerate().map(move |(step, items)| {
            if !matches!(self.order, Order::Reshuffled) {
                rng = masks.child(step).rng();
            }
            Step { mask_keys: items.chunks(self.micro_batch).map(|_| rng.bits()).collect(), items }
        })
    }
}

/// The first `count` items of [`Order::Paired`]. An original with the rate `c` comes up for the `k`th time at the moment
/// `(k + u) / c`, with `u` uniform. Its rate is 1, or else the number of its versions, itself among them.
fn in_turns(originals: &[usize], weighs_rows: bool, count: usize, stream: Stream) -> Vec<usize> {
    let mut versions = vec![Vec::new(); originals.iter().max().map_or(0, |last| last + 1)];
    originals.iter().enumerate().for_each(|(item, &original)| versions[original].push(item));
    let horizon = (count + versions.len()) as f64 / if weighs_rows { originals.len() } else { versions.len() } as f64;
    let mut turns: Vec<(f64, usize)> = Vec::new();
    for (original, versions) in versions.iter().enumerate() {
        let (mut rng, rate) = (stream.child(original).rng(), if weighs_rows { versions.len() as f64 } else { 1.0 });
        let first = rng.below(versions.len());
        let turn = |k: usize| ((k as f64 + rng.unit()) / rate, versions[(first + k) % versions.len()]);
        turns.extend((0..(horizon * rate).ceil() as usize).map(turn));
    }
    turns.sort_by(|a, b| a.0.total_cmp(&b.0));
    turns.into_iter().take(count).map(|(_, item)| item).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn paired(originals: &[usize], weighs_rows: bool, epochs: usize) -> Vec<Vec<usize>> {
        let (order, items) = (&Order::Paired { originals: originals.to_vec(), weighs_rows }, originals.len());
        let batches = Batches {
            order,
            items,
            batch_size: 4,
            micro_batch: 4,
            length: Length::Epochs(epochs),
            stream: Stream::new(1),
        };
        batches.steps().map(|step| step.items).collect()
    }

    #[test]
    fn paired_arms_take_the_same_full_batches_of_the_same_examples() {
        let tripled: Vec<usize> = (0..30).map(|item| item % 10).collect();
        let (plain, augmented) = (paired(&tripled[..10], false, 5), paired(&tripled, false, 5));
        assert_eq!(plain.iter().map(Vec::len).collect::<Vec<_>>(), [4; 15]);
        assert_eq!(plain.concat(), augmented.concat().iter().map(|&item| tripled[item]).collect::<Vec<_>>());
        assert!((0..30).all(|item| augmented.concat().iter().filter(|&&drawn| drawn == item).count() == 2));
        let uneven = paired(&tripled[..15], false, 5);
        assert_eq!(plain.concat(), uneven.concat().iter().map(|&item| tripled[item]).collect::<Vec<_>>());
    }

    #[test]
    fn rows_that_even_out_classes_all_come_up_equally_often() {
        let drawn = paired(&[0, 1, 2, 3, 0, 0, 0, 0], true, 20).concat();
        assert!((0..8).all(|item| drawn.iter().filter(|&&drawn| drawn == item).count() == 10), "{drawn:?}");
    }
}

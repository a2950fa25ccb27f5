//! What work on several threads shares.

use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::system::error::{Error, Result};

/// Within a Slurm job, no more than it was given.
pub fn cores() -> usize {
    let given = std::env::var("SLURM_CPUS_ON_NODE").ok().and_then(|count| count.parse().ok()).unwrap_or(usize::MAX);
    std::thread::available_parallelism().map_or(1, usize::from).min(given).max(1)
}

/// A panic is reported by the thread that had it, so the others go on.
pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The outcome of `work`, with a panic as an error.
pub fn guarded<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(work))
        .unwrap_or_else(|_| Err(Error::failure("an internal error")))
}

/// `work` on each of `parts` at once.
pub fn each<P: Send, T: Send>(
    parts: impl IntoIterator<Item = P>,
    work: impl Fn(P) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    std::thread::scope(|scope| {
        let work = &work;
        let workers: Vec<_> = parts.into_iter().map(|part| scope.spawn(move || work(part))).collect();
        let joined: Vec<_> = workers.into_iter().map(std::thread::ScopedJoinHandle::join).collect();
        joined.into_iter().map(|outcome| outcome.map_err(|_| Error::failure("an internal error"))?).collect()
    })
}

/// `work` on each of `items`, by as many threads as there are `workers`. The outcomes are in the order of the items.
pub fn shared<W: Sync, I: Send, T: Send>(
    workers: &[W],
    items: impl Iterator<Item = I> + Send,
    work: impl Fn(&W, I) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let items = Mutex::new(items.enumerate());
    let take_turns = |worker: &W| -> Result<Vec<(usize, T)>> {
        std::iter::from_fn(|| locked(&items).next()).map(|(place, item)| Ok((place, work(worker, item)?))).collect()
    };
    let mut done: Vec<(usize, T)> = each(workers, take_turns)?.into_iter().flatten().collect();
    done.sort_by_key(|(place, _)| *place);
    Ok(done.into_iter().map(|(_, outcome)| outcome).collect())
}

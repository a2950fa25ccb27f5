//! Lends the process's idle cores to the engines that are at work.
//!
//! A thread that has an engine occupies one core. Each core that is left has a helper thread, which takes parts of any
//! engine's current operation. An operation is cut only between results that do not depend on one another, and never
//! within a sum, so the number of helpers changes no bit of a result.

use std::any::Any;
use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::rc::{self, Rc};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, Mutex, Weak};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use crate::system::threads::{cores, locked};

/// How many floats a thread takes at a time. Handing it fewer would cost about as much time as it saves.
pub const PART: usize = 1 << 15;

/// A product of fewer multiply-adds than this stays on one thread.
pub const WORTH_SHARING: usize = 1 << 22;

/// How long a thread stays awake while it waits. Operations follow each other faster than a sleeping thread wakes.
const SPIN_TIME: Duration = Duration::from_millis(1);

/// If a helper yields its core and does not get it back within this time, another program is using that core. The helper
/// then sleeps for [`BACK_OFF`].
const BUSY_AFTER: Duration = Duration::from_micros(500);
const BACK_OFF: Duration = Duration::from_millis(20);

static PROCESS: LazyLock<Arc<Pool>> = LazyLock::new(|| Pool::new(cores()));

thread_local! {
    /// This thread's claim. It is empty on a helper and while a thread works on a part, so no part is shared again.
    static CLAIM: Cell<rc::Weak<CoreClaim>> = const { Cell::new(rc::Weak::new()) };
}

/// A thread's claim to one core of a pool. All the engines of a thread hold the same claim.
pub struct CoreClaim(Arc<Pool>);

impl CoreClaim {
    pub fn take() -> Rc<Self> {
        Self::current().unwrap_or_else(|| Self::in_pool(Arc::clone(&PROCESS)))
    }

    fn in_pool(pool: Arc<Pool>) -> Rc<Self> {
        pool.claimed.fetch_add(1, Ordering::Relaxed);
        let claim = Rc::new(Self(pool));
        CLAIM.set(Rc::downgrade(&claim));
        claim
    }

    fn current() -> Option<Rc<Self>> {
        let claim = CLAIM.take();
        CLAIM.set(claim.clone());
        claim.upgrade()
    }
}

impl Drop for CoreClaim {
    fn drop(&mut self) {
        self.0.claimed.fetch_sub(1, Ordering::Relaxed);
    }
}

/// Runs `work` with `count` cores for this thread's operations, whatever other threads are doing.
#[cfg(test)]
pub fn on_cores<T>(count: usize, work: impl FnOnce() -> T) -> T {
    let before = CLAIM.take();
    let _claim = CoreClaim::in_pool(Pool::new(count));
    let outcome = work();
    CLAIM.set(before);
    outcome
}

/// How many threads an operation of this thread can count on now, with this one.
pub fn threads() -> usize {
    CoreClaim::current().map_or(1, |claim| 1 + claim.0.idle() / claim.0.claimed.load(Ordering::Relaxed))
}

/// Does `work` on each of `parts`, in any order, with the help of any idle cores.
pub fn share<P>(parts: impl ExactSizeIterator<Item = P> + Send, work: impl Fn(P) + Sync) {
    let count = parts.len();
    let parts = Mutex::new(parts);
    let next = || locked(&parts).next();
    run(count, &|| std::iter::from_fn(next).for_each(&work));
}

/// [`PART`], rounded up to whole rows of `cols` floats.
pub fn whole_rows(cols: usize) -> usize {
    PART.next_multiple_of(cols)
}

/// The width of the strips for a pass that sums down the columns of `len` floats. Each thread gets one strip.
pub fn strip_width(len: usize, cols: usize) -> usize {
    cols.div_ceil(threads().min(len.div_ceil(PART)).max(1)).next_multiple_of(64)
}

/// Calls `drain` on this thread, and on up to one helper for each further part. A call returns when no part is left.
fn run(parts: usize, drain: &(dyn Fn() + Sync)) {
    let Some(claim) = CoreClaim::current().filter(|claim| parts > 1 && claim.0.idle() > 0) else { return drain() };
    // SAFETY: only the lifetime changes. A helper calls `drain` only while it is counted in `helping`, and joins only
    // while the job is posted. This function withdraws the job and waits for that count to be zero before it returns
    // or unwinds.
    let lasting = unsafe { std::mem::transmute::<&(dyn Fn() + Sync), &'static (dyn Fn() + Sync)>(drain) };
    let job = Arc::new(Job { drain: lasting, owner: thread::current(), helping: 0.into(), panic: Mutex::new(None) });
    let own_claim = CLAIM.take();
    job.attempt(|| {
        claim.0.post(&job, parts - 1);
        drain();
    });
    claim.0.withdraw(&job);
    while !spin_until(|| job.helping.load(Ordering::Acquire) == 0, thread::yield_now) {
        thread::park();
    }
    CLAIM.set(own_claim);
    if let Some(panic) = locked(&job.panic).take() {
        resume_unwind(panic);
    }
}

/// Whether `condition` comes true within [`SPIN_TIME`], with a `pause` between looks.
fn spin_until(condition: impl Fn() -> bool, pause: fn()) -> bool {
    let started = Instant::now();
    while !condition() {
        if started.elapsed() > SPIN_TIME {
            return false;
        }
        pause();
    }
    true
}

/// Offers a helper's core to other threads. The pool cannot count those of other programs, and a helper that competed
/// with them would keep the owner of its part waiting.
fn yield_core() {
    let offered = Instant::now();
    thread::yield_now();
    if offered.elapsed() > BUSY_AFTER {
        thread::sleep(BACK_OFF);
    }
}

/// An operation that helpers may join.
struct Job {
    drain: &'static (dyn Fn() + Sync),
    owner: Thread,
    helping: AtomicUsize,
    /// A panic in any part, for the owner to go on with.
    panic: Mutex<Option<Box<dyn Any + Send>>>,
}

impl Job {
    fn attempt(&self, work: impl FnOnce()) {
        if let Err(panic) = catch_unwind(AssertUnwindSafe(work)) {
            *locked(&self.panic) = Some(panic);
        }
    }
}

#[derive(Default)]
struct Pool {
    cores: usize,
    claimed: AtomicUsize,
    jobs: Mutex<Vec<Arc<Job>>>,
    /// The length of `jobs`, for waiting helpers to watch without the lock.
    posted: AtomicUsize,
    /// Each is started when it is first needed.
    helpers: Mutex<Vec<Thread>>,
}

impl Pool {
    fn new(cores: usize) -> Arc<Self> {
        let mut pool = Self::default();
        pool.cores = cores;
        Arc::new(pool)
    }

    fn idle(&self) -> usize {
        self.cores.saturating_sub(self.claimed.load(Ordering::Relaxed))
    }

    /// Offers `job`, which has work for `wanted` helpers. Each other engine is assumed to want as many.
    fn post(self: &Arc<Self>, job: &Arc<Job>, wanted: usize) {
        self.edit_jobs(|jobs| jobs.push(Arc::clone(job)));
        let wanted = self.idle().min(wanted * self.claimed.load(Ordering::Relaxed));
        let mut helpers = locked(&self.helpers);
        while helpers.len() < wanted {
            let (pool, rank) = (Arc::downgrade(self), helpers.len());
            // If the system refuses a thread, the owner does those parts itself.
            let Ok(helper) = thread::Builder::new().spawn(move || Self::serve(&pool, rank)) else { break };
            helpers.push(helper.thread().clone());
        }
        helpers.iter().take(wanted).for_each(Thread::unpark);
    }

    fn withdraw(&self, job: &Arc<Job>) {
        self.edit_jobs(|jobs| jobs.retain(|other| !Arc::ptr_eq(other, job)));
    }

    fn edit_jobs(&self, edit: impl FnOnce(&mut Vec<Arc<Job>>)) {
        let mut jobs = locked(&self.jobs);
        edit(&mut jobs);
        self.posted.store(jobs.len(), Ordering::Relaxed);
    }

    /// Counts the calling helper in the job that has the fewest.
    fn join(&self) -> Option<Arc<Job>> {
        let jobs = locked(&self.jobs);
        let job = jobs.iter().min_by_key(|job| job.helping.load(Ordering::Relaxed))?;
        job.helping.fetch_add(1, Ordering::Relaxed);
        Some(Arc::clone(job))
    }

    /// A helper thread's main loop. It works only while more than `rank` cores are idle, and ends with its pool.
    fn serve(pool: &Weak<Self>, rank: usize) {
        while let Some(pool) = pool.upgrade() {
            while spin_until(|| pool.posted.load(Ordering::Relaxed) > 0, yield_core) && rank < pool.idle() {
                let Some(job) = pool.join() else { continue };
                job.attempt(job.drain);
                pool.withdraw(&job);
                job.helping.fetch_sub(1, Ordering::Release);
                job.owner.unpark();
                yield_core();
            }
            drop(pool);
            thread::park();
        }
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        locked(&self.helpers).iter().for_each(Thread::unpark);
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;

    use super::*;

    /// No part can end until all have begun, so each needs a thread of its own.
    #[test]
    fn every_idle_core_takes_a_part_and_shares_it_no_further() {
        let (together, mut found) = (Barrier::new(4), [0; 4]);
        on_cores(4, || {
            share(found.iter_mut(), |found| {
                together.wait();
                *found = threads();
            });
            assert_eq!(threads(), 4);
        });
        assert_eq!(found, [1; 4]);
    }

    #[test]
    fn a_core_is_lent_only_while_no_engine_needs_it() {
        on_cores(2, || {
            let pool = Arc::clone(&CoreClaim::take().0);
            let (_first_engine, _second_engine) = (CoreClaim::take(), CoreClaim::take());
            assert_eq!(threads(), 2);
            let (turn, owner) = (Barrier::new(2), thread::current().id());
            let while_occupied = thread::scope(|scope| {
                scope.spawn(|| {
                    let _claim = CoreClaim::in_pool(pool);
                    turn.wait();
                    turn.wait();
                });
                turn.wait();
                let mut workers = vec![None; 10_000];
                share(workers.iter_mut(), |worker| *worker = Some(thread::current().id()));
                let found = (threads(), workers.iter().all(|worker| *worker == Some(owner)));
                turn.wait();
                found
            });
            assert_eq!((while_occupied, threads()), ((1, true), 2));
        });
    }

    #[test]
    fn a_panic_on_a_helper_reaches_the_owner_and_the_helper_goes_on() {
        on_cores(2, || {
            let (together, owner) = (Barrier::new(2), thread::current().id());
            let failing = |_| {
                together.wait();
                assert_eq!(thread::current().id(), owner);
            };
            assert!(catch_unwind(AssertUnwindSafe(|| share(0..2, failing))).is_err());
            share(0..2, |_| _ = together.wait());
        });
    }
}

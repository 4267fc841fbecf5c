//! Runs blocks of items for a while, on this thread or on several, and times them.

use super::window::Window;
use audit_runtime::host::{lock, take_core, thread_cpu_time};
use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

/// A block should take this long, so that taking it and timing it do not show.
const BLOCK_TIME: f64 = 100e-6;

pub struct Sampler<'f, F, T, R> {
    f: &'f F,
    pub window: Mutex<Window<T, R>>,
    pub panic: Mutex<Option<Box<dyn Any + Send>>>,
}

/// What some threads got done. Times are seconds, added up over the threads.
#[derive(Default)]
pub struct Measured {
    /// Each block's items and time.
    pub blocks: Vec<(usize, f64)>,
    pub wall: f64,
    /// The time of the thread that took longest.
    pub elapsed: f64,
    pub cpu: Option<f64>,
    /// The [`Measured::cpu_share`] of the thread that waited most.
    pub least_cpu_share: Option<f64>,
}

impl Measured {
    /// Adds what the same thread did later.
    pub fn go_on_with(&mut self, later: Self) {
        self.blocks.extend(later.blocks);
        self.wall += later.wall;
        self.cpu = self.cpu.zip(later.cpu).map(|(cpu, later)| cpu + later);
    }

    pub fn items(&self) -> usize {
        self.blocks.iter().map(|block| block.0).sum()
    }

    pub fn per_item(&self) -> f64 {
        self.blocks.iter().map(|block| block.1).sum::<f64>() / self.items().max(1) as f64
    }

    /// Each block's time for one item.
    pub fn item_times(&self) -> impl Iterator<Item = f64> {
        self.blocks.iter().map(|&(items, time)| time / items as f64)
    }

    /// The standard deviation of those over their mean.
    pub fn spread(&self) -> f64 {
        let mean = self.per_item().max(1e-12);
        let squares: f64 =
            self.blocks.iter().map(|&(items, time)| items as f64 * (time / items as f64 / mean - 1.0).powi(2)).sum();
        (squares / self.items().max(1) as f64).sqrt()
    }

    /// The share of the time for which its threads were on a CPU.
    pub fn cpu_share(&self) -> Option<f64> {
        self.cpu.map(|cpu| (cpu / self.wall.max(1e-9)).min(1.0))
    }
}

pub fn block_size(per_item: f64) -> usize {
    (BLOCK_TIME / per_item.max(1e-10)).clamp(1.0, 4096.0) as usize
}

impl<'f, F: Fn(T) -> R + Sync, T: Send, R: Send> Sampler<'f, F, T, R> {
    pub fn new(f: &'f F, window: Window<T, R>) -> Self {
        Self { f, window: Mutex::new(window), panic: Mutex::new(None) }
    }

    pub fn todo(&self) -> usize {
        if lock(&self.panic).is_some() { 0 } else { lock(&self.window).todo }
    }

    /// Runs blocks on this thread for as long as `next` gives a size for one.
    pub fn serially(&self, mut next: impl FnMut(&Measured) -> Option<usize>) -> Measured {
        let (mut measured, start, cpu) = (Measured::default(), Instant::now(), thread_cpu_time());
        while let Some(size) = next(&measured).filter(|_| lock(&self.panic).is_none()) {
            let (places, items) = lock(&self.window).take(size);
            if items.is_empty() {
                break;
            }
            let (mut results, block_start) = (Vec::with_capacity(items.len()), Instant::now());
            if let Err(panic) = catch_unwind(AssertUnwindSafe(|| results.extend(items.into_iter().map(self.f)))) {
                lock(&self.panic).get_or_insert(panic);
            }
            measured.blocks.push((places.len(), block_start.elapsed().as_secs_f64()));
            lock(&self.window).put(places, results);
            measured.wall = start.elapsed().as_secs_f64();
        }
        Measured { cpu: thread_cpu_time().zip(cpu).map(|(now, then)| (now - then) as f64 / 1e9), ..measured }
    }

    /// Runs one item on this thread.
    pub fn one(&self) -> Measured {
        self.serially(|so_far| so_far.blocks.is_empty().then_some(1))
    }

    /// The same, but if that takes over `head_start`, as many threads as `helpers` then says each run
    /// one beside it.
    pub fn one_with_help(&self, head_start: Duration, helpers: impl FnOnce() -> usize + Send) -> (Measured, Measured) {
        let (context, (running, ended)) = (crate::context(), mpsc::channel::<()>());
        let mut cores = Vec::new();
        take_core(&mut cores);
        let help = move || match ended.recv_timeout(head_start) {
            Err(RecvTimeoutError::Timeout) => context.run(|| self.beside(cores, helpers().min(self.todo()), 1, 0.0)),
            _ => Measured::default(),
        };
        std::thread::scope(|scope| {
            let watcher = std::thread::Builder::new().spawn_scoped(scope, help);
            let first = self.one();
            drop(running);
            (first, watcher.ok().and_then(|watcher| watcher.join().ok()).unwrap_or_default())
        })
    }

    /// Runs blocks of `size` on `workers` threads for about `time`, and at least one on each.
    pub fn in_parallel(&self, workers: usize, size: usize, time: f64) -> Measured {
        self.beside(Vec::new(), workers, size, time)
    }

    /// The same, while other threads are busy on `cores`.
    ///
    /// Each worker is put on a core of its own. A scheduler gets there in the end, but some take
    /// longer than a trial lasts, and threads that share a core look like threads that share a lock.
    fn beside(&self, mut cores: Vec<usize>, workers: usize, size: usize, time: f64) -> Measured {
        take_core(&mut cores);
        let (context, cores, started) = (crate::context(), Mutex::new(cores), AtomicUsize::new(0));
        let work = || {
            self.serially(|so_far| {
                (so_far.wall + so_far.per_item() * size as f64 / 2.0 < time || so_far.blocks.is_empty()).then_some(size)
            })
        };
        let help = || {
            take_core(&mut lock(&cores));
            started.fetch_add(1, Relaxed);
            context.run(work)
        };
        let each: Vec<_> = std::thread::scope(|scope| {
            let threads: Vec<_> =
                (1..workers).filter_map(|_| std::thread::Builder::new().spawn_scoped(scope, help).ok()).collect();
            // This thread is a worker too. It does not sleep, as it might wake on another's core.
            while started.load(Relaxed) < threads.len() {
                std::thread::yield_now();
            }
            let own = (workers > 0).then(work);
            own.into_iter().chain(threads.into_iter().filter_map(|thread| thread.join().ok())).collect()
        });
        Measured {
            wall: each.iter().map(|thread| thread.wall).sum(),
            elapsed: each.iter().map(|thread| thread.wall).fold(0.0, f64::max),
            cpu: each.iter().map(|thread| thread.cpu).sum(),
            least_cpu_share: each.iter().filter_map(Measured::cpu_share).reduce(f64::min),
            blocks: each.into_iter().flat_map(|thread| thread.blocks).collect(),
        }
    }
}

//! Total and self time for each path.
//!
//! ```text
//! f |--------------------------------|     The inner f folds into the outer, and h is recorded
//!   g |------------------------|           under that. So the inner f's time leaves g's:
//!        f |-------------|                   total(g) = time(g) - time(inner f)
//!            h |----|                        self(f)  = total(f) - total(g) - total(h)
//! ```

use crate::units::{ratio, seconds};
use audit_runtime::recording::Recording;

#[derive(Clone, Copy, Default)]
pub struct PathTime {
    /// With recursion counted once. 0 for a path that folds into another.
    pub total: f64,
    pub own: f64,
    /// What its sampled times are to be multiplied by, to fit inside its parent.
    pub scale: f64,
    /// Its own calls and those that fold into it.
    pub calls: u64,
}

/// `children` has an entry for each path, and a last one for the top level.
pub fn of(recording: &Recording, children: &[Vec<usize>]) -> Vec<PathTime> {
    let paths = &recording.paths;
    let mut times: Vec<_> = paths
        .iter()
        .map(|path| PathTime { total: seconds(path.time), own: 0.0, scale: 1.0, calls: path.calls })
        .collect();
    // A path whose total is a difference of sampled times is an estimate too.
    let mut is_estimate: Vec<_> = paths.iter().map(|path| path.sampled).collect();
    let mut overlaps = vec![false; paths.len()];
    for (id, path) in paths.iter().enumerate() {
        let Some(target) = path.folds_into else { continue };
        times[id].total = 0.0;
        times[target].calls += path.calls;
        // A section that outlived the one of its name that it began in was no recursion.
        if !path.concurrent
            && recording.functions[path.function].declaration.origin == audit_runtime::recording::Origin::Section
        {
            times[target].total += seconds(path.outer_time);
        }
        overlaps[target] |= path.concurrent;
        for between in std::iter::successors(path.parent, |&id| paths[id].parent).take_while(|&id| id != target) {
            times[between].total -= seconds(path.time);
            is_estimate[between] |= path.sampled || paths[target].sampled;
        }
    }
    let sum = |times: &[PathTime], ids: &[usize], wanted: &dyn Fn(usize) -> bool| {
        ids.iter().filter(|&&id| wanted(id)).map(|&id| times[id].total).sum::<f64>()
    };
    // An estimate is no less than what was measured inside it.
    for id in (0..paths.len()).rev() {
        let measured =
            |child: usize| paths[id].calls == 0 || (is_estimate[id] && !is_estimate[child] && !paths[child].concurrent);
        times[id].total = times[id].total.max(sum(&times, &children[id], &measured)).max(0.0);
    }
    // Nor do estimates add up to more than their parent, or at the top than all threads' time.
    let top = paths.len();
    for id in std::iter::once(top).chain(0..top) {
        let room =
            times.get(id).map_or(seconds(recording.run.elapsed) * recording.run.threads as f64, |time| time.total);
        let is_loose = id != top && overlaps[id];
        let is_inside = |child: usize| {
            !is_loose
                && !paths[child].concurrent
                && !paths[child].cut_off
                && recording.functions[paths[child].function].declaration.origin
                    != audit_runtime::recording::Origin::Tracked
        };
        let estimated = sum(&times, &children[id], &|child| is_inside(child) && is_estimate[child]);
        let room = (room - sum(&times, &children[id], &|child| is_inside(child) && !is_estimate[child])).max(0.0);
        for &child in &children[id] {
            overlaps[child] |= is_loose;
            if estimated > room && is_inside(child) && is_estimate[child] {
                // What does not fit is a part of its total, which under recursion is far from all its time.
                let excess = times[child].total * (1.0 - ratio(room, estimated));
                times[child].scale = 1.0 - ratio(excess, seconds(paths[child].time).max(times[child].total));
                times[child].total -= excess;
            }
        }
        if id != top {
            times[id].own = (times[id].total - sum(&times, &children[id], &|_| true)).max(0.0);
        }
    }
    times
}

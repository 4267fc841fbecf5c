//! Folded stacks, as flame graph tools read them: `outer;inner 1234`, in nanoseconds.

use crate::report::{Report, TreeNode};

/// Each path's own time, or with `by_waste` the part of that which went into repeats.
pub fn render(report: &Report, by_waste: bool) -> String {
    let weight = |node: &TreeNode| if by_waste { node.wasted_duration } else { node.total_duration };
    let mut pending: Vec<_> = report.timing_tree.iter().rev().map(|node| (String::new(), node)).collect();
    let mut text = String::new();
    while let Some((above, node)) = pending.pop() {
        // The format has no escapes, so a semicolon gives way to one that only looks like it.
        let stack = above + &audit_runtime::printable(&node.name).replace(';', "；");
        let own = ((weight(node) - node.children.iter().map(weight).sum::<f64>()) * 1e9).round() as u64;
        if own > 0 {
            text += &format!("{stack} {own}\n");
        }
        pending.extend(node.children.iter().rev().map(|child| (format!("{stack};"), child)));
    }
    text
}

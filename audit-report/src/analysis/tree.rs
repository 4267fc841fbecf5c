//! The timing tree.

use super::facts::Facts;
use super::waste::{Waste, covered};
use crate::report::TreeNode;
use crate::units::ratio;

pub fn of(facts: &Facts, waste: &Waste) -> Vec<TreeNode> {
    let wasted = covered(facts, &waste.own);
    let (cut_off, top): (Vec<_>, Vec<_>) = facts.children(None).iter().partition(|&&id| facts.path(id).cut_off);
    let mut tree = nodes(facts, &wasted, &top);
    if !cut_off.is_empty() {
        let children = nodes(facts, &wasted, &cut_off);
        let total_duration = children.iter().map(|child| child.total_duration).sum();
        tree.push(TreeNode {
            name: "(paths past the limit)".to_owned(),
            total_duration,
            busy_duration: total_duration,
            children,
            ..TreeNode::default()
        });
    }
    tree
}

fn nodes(facts: &Facts, wasted: &[f64], ids: &[usize]) -> Vec<TreeNode> {
    let node = |&id: &usize| {
        let (path, time) = (facts.path(id), facts.times[id]);
        TreeNode {
            name: facts.name(path.function),
            phase: facts.function(path.function).declaration.phase_name(),
            stage: path.stage.clone(),
            call_count: time.calls,
            total_duration: time.total,
            self_duration: time.own,
            busy_duration: time.total * (1.0 - ratio(path.waited as f64, path.outer_time as f64)).max(0.0),
            wasted_duration: time.total * ratio(wasted[id], facts.path_time(id)),
            sampled: path.sampled,
            children: nodes(facts, wasted, facts.children(Some(id))),
        }
    };
    ids.iter().filter(|&&id| facts.path(id).folds_into.is_none()).map(node).collect()
}

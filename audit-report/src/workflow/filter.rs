//! A part of a report.

use crate::report::{Report, TreeNode};
use std::collections::BTreeSet;

/// What to keep. The run's totals stay those of the whole.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    /// Functions whose name has this in it, where `*` stands for anything.
    pub function: Option<String>,
    /// Functions that were called in this stage.
    pub stage: Option<String>,
    /// This many levels of the tree.
    pub depth: Option<usize>,
    /// This many of the findings, and of the costliest functions.
    pub top: Option<usize>,
}

impl Filter {
    fn wants(&self, name: &str, stage: Option<&str>) -> bool {
        self.function
            .as_ref()
            .is_none_or(|pattern| audit_runtime::matches(&pattern.trim().to_lowercase(), &name.to_lowercase()))
            && self
                .stage
                .as_ref()
                .is_none_or(|wanted| stage.is_some_and(|stage| stage.to_lowercase() == wanted.trim().to_lowercase()))
    }

    /// Keeps the wanted nodes and those above them, and notes the names of the wanted.
    fn prune(&self, nodes: &mut Vec<TreeNode>, depth: usize, wanted: &mut BTreeSet<String>) {
        nodes.retain_mut(|node| {
            self.prune(&mut node.children, depth + 1, wanted);
            let is_wanted = self.wants(&node.name, node.stage.as_deref());
            let stays = is_wanted || !node.children.is_empty();
            wanted.extend(is_wanted.then(|| node.name.clone()));
            if self.depth.is_some_and(|most| depth >= most) {
                node.children.clear();
            }
            stays
        });
    }

    /// Narrows a report.
    pub fn apply(&self, report: &mut Report) {
        let mut wanted = BTreeSet::new();
        self.prune(&mut report.timing_tree, 1, &mut wanted);
        let (top, is_wanted) =
            (self.top.unwrap_or(usize::MAX), |name: &str| wanted.contains(name) || self.wants(name, None));
        macro_rules! narrow {
            ($($list:ident),*) => {$(
                report.$list.retain(|entry| is_wanted(&entry.func_name));
                report.$list.truncate(top);
            )*};
        }
        narrow!(findings, suspects, accepted, nested_loops, constant_arguments, cache_opportunities, suggested_deps);
        let has_finding = |name: &str| report.findings.iter().any(|finding| finding.func_name == name);
        let mut rank = 0..;
        report
            .multipliers
            .retain(|entry| is_wanted(&entry.func_name) && (rank.next() < Some(top) || has_finding(&entry.func_name)));
        let functions =
            std::mem::take(&mut report.summary.functions).into_iter().filter(|(name, _)| is_wanted(name)).collect();
        report.summary.functions = crate::analysis::largest_first(functions, |(_, function)| function.total_duration)
            .into_iter()
            .take(top)
            .collect();
        report.all_calls.retain(|call| {
            self.wants(&call.func_name, call.stage.as_deref()) && report.summary.functions.contains_key(&call.func_name)
        });
    }
}

//! The timing tree as a table, cut down to its weightiest rows.

use super::console::Layout;
use super::page::{ALARM, BOLD, DIM, PLAIN, Page, length, tail};
use crate::analysis::largest_first;
use crate::report::{Report, TreeNode};
use crate::units::{count, counted, duration, short};

const MARK: &str = " <-- BOTTLENECK";
const NUMBERS: usize = 29;
/// Deeper rows get no more lines, and one space for each level, to leave room for their names.
const MAX_LINES: usize = 5;
const MAX_SPACES: usize = 12;

struct Row<'a> {
    node: &'a TreeNode,
    parent: Option<usize>,
    depth: usize,
    shown: bool,
}

fn flatten<'a>(nodes: &'a [TreeNode], parent: Option<usize>, depth: usize, rows: &mut Vec<Row<'a>>) {
    for node in nodes {
        rows.push(Row { node, parent, depth, shown: false });
        flatten(&node.children, Some(rows.len() - 1), depth + 1, rows);
    }
}

pub fn render(page: &mut Page, report: &Report, layout: &Layout) {
    let mut rows = Vec::new();
    flatten(&report.timing_tree, None, 0, &mut rows);
    let bottleneck = (0..rows.len()).max_by(|&a, &b| rows[a].node.self_duration.total_cmp(&rows[b].node.self_duration));
    let floor = if rows.len() <= layout.tree_rows { 0.0 } else { report.summary.elapsed * layout.least_share };
    let weighty = (0..rows.len()).filter(|&id| rows[id].node.total_duration >= floor).collect();
    for id in
        bottleneck.into_iter().chain(largest_first(weighty, |&id| rows[id].node.total_duration)).take(layout.tree_rows)
    {
        rows[id].shown = true;
    }
    // A row whose parent is left out hangs from its nearest shown ancestor, behind a `…`.
    let anchor = |id: usize| std::iter::successors(rows[id].parent, |&id| rows[id].parent).find(|&id| rows[id].shown);
    let shown: Vec<_> = (0..rows.len()).filter(|&id| rows[id].shown).map(|id| (id, anchor(id))).collect();
    let is_last = |id: usize| !shown.iter().any(|&(other, above)| other > id && above == anchor(id));
    let branches = |id: usize| {
        let mut chain: Vec<_> =
            std::iter::successors(Some(id), |&id| anchor(id)).filter(|&id| rows[id].depth > 0).collect();
        chain.reverse();
        let spaces = chain.len().saturating_sub(MAX_LINES + 1);
        chain.drain(MAX_LINES.min(chain.len())..(MAX_LINES + spaces).min(chain.len()));
        let piece = |&at: &usize| [["│ ", "  "], ["├ ", "└ "]][usize::from(at == id)][usize::from(is_last(at))];
        let mut pieces: Vec<_> = chain.iter().map(piece).map(str::to_owned).collect();
        pieces.insert(pieces.len().saturating_sub(1), " ".repeat(spaces.min(MAX_SPACES)));
        pieces.concat() + if anchor(id) == rows[id].parent { "" } else { "… " }
    };
    let room = page.width.saturating_sub(NUMBERS + MARK.len()).max(16);
    let fits_whole = shown.iter().all(|&(id, _)| length(&branches(id)) + length(&rows[id].node.name) <= room);
    let labels: Vec<_> = shown
        .iter()
        .map(|&(id, _)| {
            let (branches, name) = (branches(id), &rows[id].node.name);
            let name = tail(if fits_whole { name } else { short(name) }, room.saturating_sub(length(&branches)).max(8));
            (branches, name)
        })
        .collect();
    let column = labels.iter().map(|(branches, name)| length(branches) + length(name)).max().unwrap_or(0).max(13);
    page.line(&[(DIM, &format!("{:column$}{:>11}{:>9}{:>9}", "", "calls", "total", "self"))]);
    for (&(id, _), (branches, name)) in shown.iter().zip(&labels) {
        let node = rows[id].node;
        let time = |seconds| format!("{}{}", if node.sampled { "~" } else { "" }, duration(seconds));
        let numbers = format!(
            "{:pad$}{:>11}{:>9}{:>9}",
            "",
            count(node.call_count),
            time(node.total_duration),
            time(node.self_duration),
            pad = column - length(branches) - length(name)
        );
        let is_bottleneck = Some(id) == bottleneck;
        page.line(&[
            (DIM, branches),
            (if is_bottleneck { BOLD } else { PLAIN }, name),
            (PLAIN, &numbers),
            (ALARM, if is_bottleneck { MARK } else { "" }),
        ]);
    }
    let hidden = (rows.len() - shown.len()) as u64;
    let note = if hidden > 0 { format!("  (+{})", counted(hidden, "more path")) } else { String::new() };
    page.line(&[(BOLD, &format!("{:column$}{:>20}", "TOTAL ELAPSED", duration(report.summary.elapsed))), (DIM, &note)]);
}

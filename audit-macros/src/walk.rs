//! Walks over types and patterns. They share one visitor, as each one more adds a copy of syn's
//! whole traversal to every user's build.

use syn::visit_mut::{self, VisitMut};
use syn::{Block, Expr, Pat, Type};

/// Visits a type and those within it, outermost first. `visit` says whether to go inside one.
pub fn types(ty: &mut Type, mut visit: impl FnMut(&mut Type) -> bool) {
    Walk { on_type: &mut visit, on_pattern: &mut |_| () }.visit_type_mut(ty);
}

/// Visits a pattern and all those within it, outermost first.
pub fn patterns(pattern: &mut Pat, mut visit: impl FnMut(&mut Pat)) {
    Walk { on_type: &mut |_| true, on_pattern: &mut visit }.visit_pat_mut(pattern);
}

struct Walk<'a> {
    on_type: &'a mut dyn FnMut(&mut Type) -> bool,
    on_pattern: &'a mut dyn FnMut(&mut Pat),
}

impl VisitMut for Walk<'_> {
    fn visit_type_mut(&mut self, ty: &mut Type) {
        if (self.on_type)(ty) {
            visit_mut::visit_type_mut(self, ty);
        }
    }

    fn visit_pat_mut(&mut self, pattern: &mut Pat) {
        (self.on_pattern)(pattern);
        visit_mut::visit_pat_mut(self, pattern);
    }

    // What an array's length or a constant holds is no part of the type or the pattern.
    fn visit_expr_mut(&mut self, _: &mut Expr) {}

    fn visit_block_mut(&mut self, _: &mut Block) {}
}

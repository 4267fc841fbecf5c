//! The code that hands a call's arguments and its result to the runtime.

use super::Expansion;
use crate::body::mentions;
use crate::inputs::{Input, Role};
use crate::types::{self, Output};
use crate::walk;
use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::{Expr, Pat, Type, parse_quote};

impl Expansion<'_> {
    /// Starts a call of `__audited_site`.
    pub(super) fn enter(&self) -> TokenStream {
        let (rt, arguments) = (&self.rt, self.arguments());
        if self.options.unmarked {
            hygienic!(#rt::enter_unmarked(__audited_site, #rt::instance(&|| ()), &mut #arguments))
        } else {
            hygienic!(#rt::enter(__audited_site, #rt::instance(&|| ()), #arguments))
        }
    }

    /// Each element of a `key` is borrowed on its own, so that `(self.id, name)` moves nothing.
    fn key_elements(&self) -> Option<Vec<&Expr>> {
        let key = self.options.key.as_ref()?;
        Some(if let Expr::Tuple(tuple) = key { tuple.elems.iter().collect() } else { vec![key] })
    }

    fn read_inputs(&self) -> impl Iterator<Item = &Input> {
        self.inputs.iter().filter(|input| input.role != Role::Skipped)
    }

    /// The names of what [`Expansion::arguments`] reads.
    pub(super) fn labels(&self) -> Vec<TokenStream> {
        match self.key_elements() {
            Some(elements) => elements.into_iter().map(|element| label_of(element).into_token_stream()).collect(),
            None => self
                .read_inputs()
                .map(|input| (input.cfgs(), &input.label))
                .map(|(cfgs, label)| quote!(#cfgs #label))
                .collect(),
        }
    }

    /// The runtime's list of arguments.
    pub(super) fn arguments(&self) -> TokenStream {
        let (rt, options) = (&self.rt, self.options);
        let under_cfgs = |input: &Input, element: TokenStream| match input.cfgs().into_token_stream() {
            cfgs if cfgs.is_empty() => element,
            cfgs => quote!((#cfgs #element,)),
        };
        let (ladder, argument) = if options.unmarked {
            (quote!(unmarked), quote!(UnmarkedArgument))
        } else {
            (quote!(argument), quote!(Argument))
        };
        let read = |input: &Input| {
            let variable = input.lent();
            let value = match input.role {
                Role::Opaque => hygienic!(#rt::ladder::Stub::OPAQUE),
                _ if input.ty.as_ref().is_some_and(types::has_dyn) => {
                    hygienic!(#rt::ladder::by_address(&#variable).pick())
                }
                _ => hygienic!(#rt::ladder::#ladder(&#variable).pick()),
            };
            under_cfgs(input, hygienic!(#rt::#argument(#value)))
        };
        let mut list: Vec<_> = match self.key_elements() {
            Some(elements) => {
                let bindings = self.bindings_for(&options.key);
                vec![hygienic!(#rt::Key(|__audited_reading| {
                    #bindings
                    #(__audited_reading.argument(&#rt::ladder::argument(&(#elements)).pick());)*
                }))]
            }
            None => self.read_inputs().map(read).collect(),
        };
        let may_have_dims = |input: &&Input| {
            input.role == Role::Compared
                && input.pattern.is_some()
                && input.ty.as_ref().is_some_and(types::may_have_dims)
        };
        if options.dims.is_none() && !options.unmarked {
            list.extend(self.inputs.iter().filter(may_have_dims).map(|input| {
                let variable = input.lent();
                under_cfgs(input, hygienic!(#rt::shape::of(&#variable).dims()))
            }));
        }
        list.extend(self.describe());
        if options.key.is_some() || options.dims.is_some() {
            return hygienic!(#rt::InTurn(|__audited_reading| { #(__audited_reading.element(#list);)* }));
        }
        list.into_iter().rfold(quote!(()), |rest, element| quote!((#element, #rest)))
    }

    /// The element for `dims` and `show`.
    fn describe(&self) -> Option<TokenStream> {
        let rt = &self.rt;
        let dims = self.options.dims.iter().map(|(rows, cols)| {
            let bindings = self.bindings_for(quote!(#rows #cols));
            hygienic!(__audited_details.given_dims(|| { #bindings #rt::shape::given(#rows, #cols) });)
        });
        let shown = self.inputs.iter().filter(|input| input.shown).map(|input| {
            let (variable, label, cfgs) = (input.lent(), &input.label, input.cfgs());
            hygienic!(#cfgs __audited_details.show().add(#label, |__audited_to| #rt::ladder::shown(&#variable).write(__audited_to));)
        });
        let details: TokenStream = dims.chain(shown).collect();
        (!details.is_empty()).then(|| hygienic!(#rt::Describe(|__audited_details| { #details })))
    }

    /// Lends an option's expression the names that it uses from parameters that are patterns.
    fn bindings_for(&self, expression: impl ToTokens) -> TokenStream {
        let lend = |pattern: &mut Pat| {
            while let Pat::Ident(binding) = pattern
                && !mentions(&expression, &|name| *name == binding.ident)
            {
                *pattern = binding.subpat.take().map_or(parse_quote!(_), |(_, inner)| *inner);
            }
            match pattern {
                Pat::Ident(binding) => (binding.by_ref, binding.mutability) = (Some(Default::default()), None),
                Pat::Struct(fields) => {
                    fields.fields.iter_mut().for_each(|field| field.colon_token = Some(Default::default()))
                }
                _ => {}
            }
        };
        let used = |input: &&Input| {
            !input.bindings.contains(&input.variable) && mentions(&expression, &|name| input.bindings.contains(name))
        };
        let lent = self.inputs.iter().filter(used).filter_map(|input| {
            let (mut pattern, variable, cfgs) = (input.pattern.clone()?, &input.variable, input.cfgs());
            walk::patterns(&mut pattern, lend);
            // `ref` cannot be written where a pattern looks through a reference by itself.
            let looks_through = !matches!(pattern, Pat::Reference(_) | Pat::Ident(_))
                && matches!(input.ty.as_ref().map(types::bare), Some(Type::Reference(_)));
            let star = looks_through.then(|| quote!(*));
            Some(hygienic!(#cfgs let #pattern = #star #variable;))
        });
        lent.collect()
    }

    /// A closure that hands over a future's output of type `ty`.
    pub(super) fn read_output(&self, ty: &Type) -> TokenStream {
        let result = self.read_result(ty, hygienic!(__audited_result));
        hygienic!(|__audited_result, __audited_exit| #result)
    }

    /// Hands `result`, a reference to a `ty`, to `__audited_exit`.
    pub(super) fn read_result(&self, ty: &Type, result: TokenStream) -> TokenStream {
        let (rt, unmarked) = (&self.rt, self.options.unmarked);
        let (value_ty, error_ty) = types::result_sides(ty).unwrap_or((Some(ty), None));
        let is_split =
            !types::is_inferred(ty) || (types::result_sides(ty).is_some() && !error_ty.is_some_and(types::is_inferred));
        if !is_split || matches!(self.output, Output::Never) {
            return hygienic!(__audited_exit.unread());
        }
        let is_opaque = self.options.opaque.iter().any(|name| name == "return");
        let value = match value_ty {
            Some(ty) if types::is_inferred(ty) || types::has_dyn(ty) => hygienic!(#rt::ladder::Stub::UNREAD),
            _ if is_opaque => hygienic!(#rt::ladder::Stub::OPAQUE),
            _ if unmarked => hygienic!(#rt::ladder::unmarked(__audited_value).pick()),
            _ => hygienic!(#rt::ladder::result(__audited_value).pick()),
        };
        let error = if is_opaque || error_ty.is_some_and(types::has_dyn) {
            quote!(dyn_error)
        } else if unmarked {
            quote!(unmarked_error)
        } else {
            quote!(error)
        };
        let ok = if unmarked { quote!(ok_unmarked) } else { quote!(ok) };
        // What is written as a future's output may be only a part of it, under an alias.
        if types::is_never_a_result(ty) && matches!(self.output, Output::Value(_)) {
            return hygienic!({ let __audited_value = #result; __audited_exit.#ok(__audited_value, #value) });
        }
        hygienic!(match #rt::outcome::returned(#result).split() {
            #rt::Ok(__audited_value) => __audited_exit.#ok(__audited_value, #value),
            #rt::Err(__audited_error) => __audited_exit.error(&#rt::outcome::#error(__audited_error).kind()),
        })
    }
}

/// `self.id` for a path to a value. Other expressions can hold literals, which stay out of reports.
fn label_of(element: &Expr) -> String {
    match element {
        Expr::Path(_) => element.to_token_stream().to_string(),
        Expr::Field(field) => format!("{}.{}", label_of(&field.base), field.member.to_token_stream()),
        Expr::MethodCall(call) => format!("{}.{}()", label_of(&call.receiver), call.method),
        Expr::Reference(reference) => label_of(&reference.expr),
        _ => "key".to_owned(),
    }
}

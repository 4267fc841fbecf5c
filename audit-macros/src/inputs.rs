//! A function's parameters, checked against the options that name them.

use crate::function::Function;
use crate::options::Options;
use crate::{types, walk};
use proc_macro2::Span;
use quote::{ToTokens, format_ident};
use syn::ext::IdentExt;
use syn::{Attribute, Error, FnArg, Ident, Pat, PatIdent, ReceiverKind, Result, Signature, Type};

pub struct Input {
    /// The variable that holds the whole argument.
    pub variable: Ident,
    /// Its name in reports.
    pub label: String,
    /// `None` for `self`.
    pub pattern: Option<Pat>,
    pub ty: Option<Type>,
    pub attrs: Vec<Attribute>,
    pub bindings: Vec<Ident>,
    pub is_mutable_reference: bool,
    pub role: Role,
    pub shown: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Compared,
    Skipped,
    Opaque,
}

pub fn of(sig: &Signature) -> Vec<Input> {
    sig.inputs.iter().enumerate().map(|(index, input)| Input::new(index, input)).collect()
}

pub fn resolve(function: &Function, options: &Options) -> Result<Vec<Input>> {
    if let Some(token) = function.sig.constness {
        return Err(Error::new(
            token.span,
            "a `const fn` cannot be audited, as it may run while compiling; remove `const` or the attribute",
        ));
    }
    if function.body.is_none() {
        return Err(Error::new(
            function.sig.ident.span(),
            "a function without a body cannot be audited; put the attribute on its implementations",
        ));
    }
    let mut inputs = of(&function.sig);
    for name in &options.skip {
        find(&mut inputs, name, false)?.for_each(|input| input.role = Role::Skipped);
    }
    for name in options.opaque.iter().filter(|name| *name != "return") {
        if options.skip.iter().chain(&options.show).any(|other| other == name) {
            let other =
                if options.show.contains(name) { "`show` reads it" } else { "`skip` says that it does not matter" };
            return Err(Error::new(
                name.span(),
                format!("`{name}` cannot be `opaque` when {other}; keep one of the two"),
            ));
        }
        find(&mut inputs, name, true)?.for_each(|input| input.role = Role::Opaque);
    }
    for name in &options.show {
        find(&mut inputs, name, false)?.for_each(|input| input.shown = true);
    }
    Ok(inputs)
}

/// There can be several inputs of one name, under different `cfg`s.
fn find<'a>(inputs: &'a mut [Input], name: &'a Ident, or_return: bool) -> Result<impl Iterator<Item = &'a mut Input>> {
    if inputs.iter().any(|input| input.is_named(name)) {
        return Ok(inputs.iter_mut().filter(|input| input.is_named(name)));
    }
    if inputs.iter().any(|input| input.bindings.contains(name)) {
        return Err(Error::new(
            name.span(),
            format!("`{name}` is only a part of an argument; give that argument one name, or use `key = …`"),
        ));
    }
    let names = inputs.iter().filter(|input| input.bindings.len() == 1).map(|input| format!("`{}`", input.bindings[0]));
    let names: Vec<_> = names.chain(or_return.then(|| "`return`".to_owned())).collect();
    let valid = if names.is_empty() {
        "this function has no arguments".to_owned()
    } else {
        format!("expected one of {}", names.join(", "))
    };
    Err(Error::new(name.span(), format!("there is no argument `{name}`; {valid}")))
}

impl Input {
    fn new(index: usize, input: &FnArg) -> Self {
        let (variable, pattern, ty, attrs, bindings) = match input {
            FnArg::Receiver(receiver) => {
                let variable = Ident::new("self", receiver.self_token.span);
                let ty = match &receiver.kind {
                    ReceiverKind::Typed(_, ty) => Some((**ty).clone()),
                    ReceiverKind::Reference(_, _, Some(_)) => Some(syn::parse_quote!(&mut Self)),
                    ReceiverKind::Reference(..) => Some(syn::parse_quote!(&Self)),
                    _ => None,
                };
                (variable.clone(), None, ty, receiver.attrs.clone(), vec![variable])
            }
            FnArg::Typed(typed) => {
                let variable = match &*typed.pat {
                    Pat::Ident(PatIdent { ident, by_ref: None, subpat: None, .. }) => ident.clone(),
                    _ => format_ident!("__audited_argument_{index}", span = Span::mixed_site()),
                };
                (
                    variable,
                    Some((*typed.pat).clone()),
                    Some((*typed.ty).clone()),
                    typed.attrs.clone(),
                    bindings(&typed.pat),
                )
            }
        };
        let names: Vec<_> = bindings.iter().map(|name| name.unraw().to_string()).collect();
        Self {
            variable,
            label: match &names[..] {
                [] => format!("_{}", index + 1),
                [name] => name.clone(),
                _ => format!("({})", names.join(", ")),
            },
            is_mutable_reference: ty.as_ref().is_some_and(types::has_mutable_reference),
            role: Role::Compared,
            pattern,
            ty,
            attrs,
            bindings,
            shown: false,
        }
    }

    pub fn is_named(&self, name: &Ident) -> bool {
        matches!(&self.bindings[..], [only] if only == name)
    }

    /// The argument, for reading. A reference is lent afresh: were the variable's own address
    /// taken, the optimiser would no longer know what it points at in the body.
    pub fn lent(&self) -> impl ToTokens + use<> {
        let variable = &self.variable;
        if matches!(self.ty.as_ref().map(types::bare), Some(Type::Reference(_))) {
            quote::quote!(&*#variable)
        } else {
            variable.to_token_stream()
        }
    }

    pub fn cfgs(&self) -> impl ToTokens {
        let cfgs = self.attrs.iter().filter(|attr| attr.path().is_ident("cfg"));
        quote::quote!(#(#cfgs)*)
    }
}

fn bindings(pattern: &Pat) -> Vec<Ident> {
    let mut found = Vec::new();
    walk::patterns(&mut pattern.clone(), |pattern| match pattern {
        Pat::Ident(binding) if !found.contains(&binding.ident) => found.push(binding.ident.clone()),
        _ => {}
    });
    found
}

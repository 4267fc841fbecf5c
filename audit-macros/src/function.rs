//! A function whose body stays raw tokens, so that a half-typed one still completes in the editor.

use crate::body::Body;
use crate::options::Options;
use proc_macro2::TokenStream;
use quote::quote;
use syn::parse::{Parse, ParseStream};
use syn::{Attribute, Result, Signature, Token, Visibility};

/// Attributes that no macro stands behind.
const BUILT_IN: [&str; 14] = [
    "doc",
    "cfg",
    "inline",
    "cold",
    "allow",
    "warn",
    "deny",
    "forbid",
    "expect",
    "must_use",
    "deprecated",
    "target_feature",
    "rustfmt",
    "clippy",
];

pub struct Function {
    pub attrs: Vec<Attribute>,
    pub vis: Visibility,
    pub default: Option<Token![default]>,
    pub sig: Signature,
    /// `None` for a trait's required method.
    pub body: Option<Body>,
}

impl Parse for Function {
    fn parse(input: ParseStream) -> Result<Self> {
        Ok(Self {
            attrs: input.call(Attribute::parse_outer)?,
            vis: input.parse()?,
            default: input.parse()?,
            sig: input.parse()?,
            body: if input.parse::<Option<Token![;]>>()?.is_some() { None } else { Some(input.parse()?) },
        })
    }
}

impl Function {
    pub fn is_naked(&self) -> bool {
        self.attrs.iter().any(|attr| {
            attr.path().is_ident("unsafe") && attr.parse_args::<syn::Ident>().is_ok_and(|name| name == "naked")
        })
    }

    /// A closure around the body would hide the caller. std's `Index` passes the attribute on to
    /// its impls, where we cannot see it.
    pub fn tracks_caller(&self) -> bool {
        let is_index = (self.sig.ident == "index" || self.sig.ident == "index_mut") && self.sig.inputs.len() == 2;
        is_index || self.attrs.iter().any(|attr| attr.path().is_ident("track_caller"))
    }

    pub fn has_no_say_on_inlining(&self) -> bool {
        const WITH_A_SAY: [&str; 5] = ["inline", "cold", "no_mangle", "export_name", "link_section"];
        let has_a_say = |attr: &Attribute| {
            !attr.path().is_ident("doc")
                && crate::body::mentions(attr, &|name| WITH_A_SAY.iter().any(|say| name == say))
        };
        !self.attrs.iter().any(has_a_say)
    }

    /// The expansion of an `async fn` returns `impl Future`, which `#[tokio::main]` would refuse.
    pub fn needs_to_stay_async(&self) -> bool {
        let is_built_in = |attr: &Attribute| BUILT_IN.iter().any(|name| attr.path().segments[0].ident == name);
        self.sig.asyncness.is_some() && self.body.is_some() && !self.attrs.iter().all(is_built_in)
    }

    pub fn with_attribute_last(&self, options: &Options) -> TokenStream {
        let Self { attrs, vis, default, sig, body } = self;
        let (krate, options) = (options.krate(), Options { goes_last: true, ..options.clone() });
        quote!(#(#attrs)* #[#krate::audited(#options)] #vis #default #sig #body)
    }
}

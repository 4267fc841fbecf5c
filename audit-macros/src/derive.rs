//! `#[derive(Fingerprint)]`.

use crate::body::mentions;
use crate::types;
use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote};
use syn::ext::IdentExt;
use syn::{Data, DeriveInput, Error, Field, Fields, Ident, Member, Result, parse_quote};

/// What `#[fingerprint(…)]` says on the type.
pub struct TypeOptions {
    pub krate: TokenStream,
    /// `cargo audited` put the derive here, and nobody has looked at the type.
    pub unmarked: bool,
}

impl TypeOptions {
    pub fn of(input: &DeriveInput) -> Result<Self> {
        let mut options = Self { krate: quote!(::audited), unmarked: false };
        for attr in input.attrs.iter().filter(|attr| attr.path().is_ident("fingerprint")) {
            attr.parse_nested_meta(|meta| {
                if meta.path.is_ident("crate") {
                    options.krate = meta.value()?.parse::<syn::Path>()?.into_token_stream();
                } else if meta.path.is_ident("__unmarked") {
                    options.unmarked = true;
                } else {
                    return Err(meta.error("on a type the only option is `crate = …`; `skip` goes on a field"));
                }
                Ok(())
            })?;
        }
        Ok(options)
    }
}

fn is_packed(input: &DeriveInput) -> bool {
    input.attrs.iter().any(|attr| attr.path().is_ident("repr") && mentions(attr, &|name| name == "packed"))
}

pub fn fingerprint(mut input: DeriveInput) -> Result<TokenStream> {
    let TypeOptions { krate, unmarked } = TypeOptions::of(&input)?;
    let (rt, is_packed) = (quote!(#krate::__private), is_packed(&input));
    let pick = |field: &Field, reference: TokenStream| {
        // What these hold may be gone or not there yet.
        if mentions(&field.ty, &|name| name == "ManuallyDrop" || name == "MaybeUninit") && unmarked {
            return quote!(#rt::ladder::Stub::UNREAD);
        }
        let ladder = if types::has_dyn(&field.ty) {
            "by_address"
        } else if unmarked {
            "unmarked"
        } else {
            "argument"
        };
        let ladder = Ident::new(ladder, Span::call_site());
        quote!(#rt::ladder::#ladder(#reference).pick())
    };
    let add = if unmarked { quote!(add_field) } else { quote!(add) };
    let mut compared = Vec::new();
    let (feed, extra) = match &input.data {
        Data::Struct(_) if unmarked && is_packed => {
            return Ok(TokenStream::new());
        }
        Data::Union(data) => {
            return Err(Error::new(
                data.union_token.span,
                "a union does not know which field it holds; implement `Fingerprint` by hand",
            ));
        }
        Data::Struct(data) => {
            compared = compared_fields(&data.fields)?;
            let values: Vec<_> = compared
                .iter()
                .map(|(member, field)| {
                    pick(field, if is_packed { quote!(&{ self.#member }) } else { quote!(&self.#member) })
                })
                .collect();
            let names = compared.iter().map(|(member, _)| {
                if let Member::Named(name) = member {
                    name.unraw().to_string()
                } else {
                    member.to_token_stream().to_string()
                }
            });
            let by_field = (unmarked && matches!(data.fields, Fields::Named(_))).then(|| {
                quote!(fn read_as(&self, __reading: &mut #rt::Reading) {
                    #(__reading.field(#names, #values);)*
                })
            });
            (quote!(#(__to.#add(&#values);)*), by_field)
        }
        Data::Enum(data) => {
            let mut arms = TokenStream::new();
            for (number, variant) in (0u32..).zip(&data.variants) {
                let fields = compared_fields(&variant.fields)?;
                let (name, members) = (&variant.ident, fields.iter().map(|(member, _)| member));
                let variables: Vec<_> = (0..fields.len()).map(|index| format_ident!("__field_{index}")).collect();
                let values = fields.iter().zip(&variables).map(|((_, field), variable)| pick(field, quote!(#variable)));
                arms.extend(quote!(Self::#name { #(#members: ref #variables,)* .. } => { __to.add(&#number); #(__to.#add(&#values);)* }));
                compared.extend(fields);
            }
            let names = data
                .variants
                .iter()
                .map(|variant| (&variant.ident, variant.ident.unraw().to_string()))
                .map(|(name, text)| quote!(Self::#name { .. } => #rt::Some(#text),));
            let variant = unmarked
                .then(|| quote!(fn variant(&self) -> #rt::Option<&'static #rt::str> { match *self { #(#names)* } }));
            (quote!(match *self { #arms }), variant)
        }
    };
    // A parameter's content can be seen only through a bound. Unmarked code has not asked for one,
    // and its generic methods could not meet it.
    let holds = |name: &Ident| {
        compared.iter().any(|(_, field)| {
            mentions(&field.ty, &|used| used == name)
                && types::last_segment(&field.ty).is_none_or(|last| last.ident != "PhantomData")
        })
    };
    let bounded: Vec<_> = input
        .generics
        .type_params()
        .filter(|param| !unmarked && holds(&param.ident) && !mentions(&param.bounds, &|name| name == "Hash"))
        .map(|param| param.ident.clone())
        .collect();
    input
        .generics
        .make_where_clause()
        .predicates
        .extend(bounded.iter().map(|name| -> syn::WherePredicate { parse_quote!(#name: #rt::Fingerprint) }));
    let (name, (impl_generics, type_generics, where_clause)) = (&input.ident, input.generics.split_for_impl());
    // Inlined, a small value is read in registers. For all of a program's types that is too slow to compile.
    let inline = (!unmarked).then(|| quote!(#[inline]));
    let digest = (!unmarked).then(|| {
        quote!(#[inline] fn digest(&self, __fuel: #rt::usize) -> #rt::Digest {
            #rt::Fingerprinter::digest_with(|__to| #rt::Fingerprint::fingerprint(self, __to), 0, __fuel)
        })
    });
    Ok(quote! {
        #[automatically_derived]
        impl #impl_generics #rt::Fingerprint for #name #type_generics #where_clause {
            #inline
            fn fingerprint(&self, __to: &mut #rt::Fingerprinter) { #feed }
            #digest
            #extra
        }
    })
}

fn compared_fields(fields: &Fields) -> Result<Vec<(Member, &Field)>> {
    let mut compared = Vec::new();
    for (member, field) in fields.members().zip(fields) {
        let mut is_skipped = false;
        for attr in field.attrs.iter().filter(|attr| attr.path().is_ident("fingerprint")) {
            attr.parse_nested_meta(|meta| {
                is_skipped = meta.path.is_ident("skip");
                if is_skipped { Ok(()) } else { Err(meta.error("on a field the only option is `skip`")) }
            })?;
        }
        if !is_skipped {
            compared.push((member, field));
        }
    }
    Ok(compared)
}

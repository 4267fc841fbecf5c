//! A derived `Clone` with the attribute on it, since needless copies are a common waste.

use crate::derive::TypeOptions;
use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote};
use syn::{Data, DeriveInput, Error, Fields, Result, Token, parse_quote};

pub fn expand(mut input: DeriveInput) -> Result<TokenStream> {
    let TypeOptions { krate, .. } = TypeOptions::of(&input)?;
    let rt = quote!(#krate::__private);
    let arm = |path: TokenStream, fields: &Fields| {
        let members: Vec<_> = fields.members().collect();
        let variables: Vec<_> = (0..members.len()).map(|index| format_ident!("__field_{index}")).collect();
        quote!(#path { #(#members: ref #variables),* } => #path { #(#members: #rt::Clone::clone(#variables)),* },)
    };
    let arms: TokenStream = match &input.data {
        Data::Struct(data) => arm(quote!(Self), &data.fields),
        Data::Enum(data) => {
            data.variants.iter().map(|syn::Variant { ident, fields, .. }| arm(quote!(Self::#ident), fields)).collect()
        }
        Data::Union(data) => return Err(Error::new(data.union_token.span, "a union is copied, not cloned")),
    };
    input.generics.type_params_mut().for_each(|param| param.bounds.push(parse_quote!(#rt::Clone)));
    let (name, (impl_generics, type_generics, where_clause)) = (&input.ident, input.generics.split_for_impl());
    // The attribute takes the function's line from this token.
    let keyword = Token![fn](Span::call_site().located_at(name.span()));
    Ok(quote! {
        #[automatically_derived]
        impl #impl_generics #rt::Clone for #name #type_generics #where_clause {
            #[#krate::audited(crate = #krate, __unmarked)]
            #[inline]
            #keyword clone(&self) -> Self { match *self { #arms } }
        }
    })
}

//! What stands between the attribute's parentheses.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote};
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream};
use syn::{Error, Expr, Ident, LitStr, Path, Result, Token, parenthesized};

const VALID: &str = "`stage = \"…\"`, `name = \"…\"`, `skip(…)`, `opaque(…)`, `key = …`, `show(…)`, `dims = (rows, cols)`, `scope`, `accept = \"why\"`, `off` and `crate = …`";

#[derive(Clone, Default)]
pub struct Options {
    pub stage: Option<Expr>,
    pub name: Option<Expr>,
    pub skip: Vec<Ident>,
    pub opaque: Vec<Ident>,
    pub key: Option<Expr>,
    pub show: Vec<Ident>,
    pub dims: Option<(Expr, Expr)>,
    pub scope: bool,
    pub accept: Option<Expr>,
    pub off: bool,
    pub krate: Option<Path>,
    /// Each option's name as the user wrote it.
    pub given: Vec<Ident>,
    /// `cargo audited` put the attribute here, and nobody has looked at the function.
    pub unmarked: bool,
    /// With `unmarked`: the uninstrumented dependencies that the function seems to call.
    pub uses: Option<LitStr>,
    /// The attribute has already let the ones below it go first.
    pub goes_last: bool,
}

impl Parse for Options {
    fn parse(input: ParseStream) -> Result<Self> {
        let mut options = Self::default();
        while !input.is_empty() {
            let name = Ident::parse_any(input)
                .map_err(|error| Error::new(error.span(), format!("expected an option; the options are {VALID}")))?;
            let is_list = matches!(name.to_string().as_str(), "skip" | "opaque" | "show");
            if !is_list && options.given.contains(&name) {
                return Err(Error::new(name.span(), format!("`{name}` is given twice")));
            }
            options.parse_one(&name, input)?;
            options.given.push(name);
            if !input.is_empty() {
                input.parse::<Token![,]>()?;
            }
        }
        Ok(options)
    }
}

impl Options {
    fn parse_one(&mut self, name: &Ident, input: ParseStream) -> Result<()> {
        match name.to_string().as_str() {
            "stage" => self.stage = Some(text(name, input)?),
            "name" => self.name = Some(text(name, input)?),
            "accept" => self.accept = Some(text(name, input)?),
            "skip" => self.skip.extend(names(name, input)?),
            "opaque" => self.opaque.extend(names(name, input)?),
            "show" => self.show.extend(names(name, input)?),
            "key" => self.key = Some(value(name, "(self.id, row)", input)?),
            "crate" => self.krate = Some(value(name, "path::to::audited", input)?),
            "dims" => match value(name, "(rows, cols)", input)? {
                Expr::Tuple(pair) if pair.elems.len() == 2 => {
                    self.dims = Some((pair.elems[0].clone(), pair.elems[1].clone()))
                }
                other => return Err(Error::new_spanned(other, "write `dims = (rows, cols)`")),
            },
            "scope" | "off" if !input.is_empty() && !input.peek(Token![,]) => {
                return Err(Error::new(name.span(), format!("`{name}` takes no value: write just `{name}`")));
            }
            "scope" => self.scope = true,
            "off" => self.off = true,
            "__unmarked" => self.unmarked = true,
            "__uses" => self.uses = Some(value(name, "\"…\"", input)?),
            "__last" => self.goes_last = true,
            _ => return Err(Error::new(name.span(), format!("unknown option `{name}`; the options are {VALID}"))),
        }
        Ok(())
    }

    /// The path of the `audited` crate.
    pub fn krate(&self) -> TokenStream {
        self.krate.as_ref().map_or_else(|| quote!(::audited), ToTokens::to_token_stream)
    }
}

fn value<T: Parse>(name: &Ident, example: &str, input: ParseStream) -> Result<T> {
    if input.parse::<Option<Token![=]>>()?.is_none() || input.is_empty() {
        return Err(Error::new(name.span(), format!("write `{name} = {example}`")));
    }
    input.parse()
}

/// A string, or a constant or macro that gives one.
fn text(name: &Ident, input: ParseStream) -> Result<Expr> {
    match value(name, "\"…\"", input)? {
        Expr::Lit(literal) if !matches!(literal.lit, syn::Lit::Str(_)) => {
            Err(Error::new_spanned(literal, format!("write `{name} = \"…\"`")))
        }
        text => Ok(text),
    }
}

fn names(name: &Ident, input: ParseStream) -> Result<Vec<Ident>> {
    if !input.peek(syn::token::Paren) {
        return Err(Error::new(name.span(), format!("write `{name}(argument, …)`")));
    }
    let list;
    parenthesized!(list in input);
    Ok(list.parse_terminated(Ident::parse_any, Token![,])?.into_iter().collect())
}

/// Writes the options again, for an attribute that is passed on.
impl ToTokens for Options {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        let Self { stage, name, skip, opaque, key, show, accept, krate, uses, .. } = self;
        let dims = self.dims.as_ref().map(|(rows, cols)| quote!((#rows, #cols)));
        let values: [(&str, &dyn ToTokens); 7] = [
            ("stage", stage),
            ("name", name),
            ("key", key),
            ("accept", accept),
            ("crate", krate),
            ("dims", &dims),
            ("__uses", uses),
        ];
        for (name, value) in values.map(|(name, value)| (Ident::new(name, Span::call_site()), value.to_token_stream()))
        {
            if !value.is_empty() {
                tokens.extend(quote!(#name = #value,));
            }
        }
        let flags =
            [("scope", self.scope), ("off", self.off), ("__unmarked", self.unmarked), ("__last", self.goes_last)];
        let flags = flags.into_iter().filter(|flag| flag.1).map(|(name, _)| Ident::new(name, Span::call_site()));
        tokens.extend(quote!(#(#flags,)* skip(#(#skip),*), opaque(#(#opaque),*), show(#(#show),*)));
    }
}

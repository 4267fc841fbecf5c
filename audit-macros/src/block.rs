//! The attribute on an `impl` block, a trait or a module. It is passed on to each function, so that
//! macros on the block, such as `#[async_trait]`, get to see the functions as the user wrote them.

use crate::body::{keep_precedence, mentions};
use crate::inputs;
use crate::options::Options;
use proc_macro2::{Span, TokenStream};
use quote::ToTokens;
use syn::{Attribute, Error, Ident, ImplItem, Item, Meta, Result, Signature, TraitItem, parse_quote};

pub fn expand(options: &Options, tokens: TokenStream) -> Result<Option<TokenStream>> {
    // The compiler reports a syntax error better than we could.
    let Ok(mut item) = syn::parse2::<Item>(tokens) else { return Ok(None) };
    let is_block = matches!(&item, Item::Impl(_) | Item::Trait(_) | Item::Mod(syn::ItemMod { content: Some(_), .. }));
    if options.unmarked || (is_block && options.off) {
        return Ok(None);
    }
    if !is_block {
        return Err(Error::new(
            Span::call_site(),
            "`#[audited]` goes on a function, an `impl` block, a trait or an inline module",
        ));
    }
    if let Some(name) = options.given.iter().find(|name| ["name", "key", "dims"].iter().any(|one| name == one)) {
        return Err(Error::new(
            name.span(),
            format!("`{name}` is for one function; put it in an `#[audited(…)]` on that function"),
        ));
    }
    let mut block = Block { options, arguments: Vec::new(), imports_attribute: true };
    block.item(&mut item);
    let named = options.skip.iter().chain(&options.opaque).chain(&options.show);
    if let Some(name) = named.filter(|name| *name != "return").find(|name| !block.arguments.contains(name)) {
        let known: Vec<_> = block.arguments.iter().map(|name| format!("`{name}`")).collect();
        return Err(Error::new(
            name.span(),
            format!("no function here has an argument `{name}`; expected one of {}", known.join(", ")),
        ));
    }
    Ok(Some(keep_precedence(item.into_token_stream())))
}

struct Block<'a> {
    options: &'a Options,
    /// The names of all its functions' arguments.
    arguments: Vec<Ident>,
    /// Whether a bare `#[audited]` would resolve here.
    imports_attribute: bool,
}

impl Block<'_> {
    fn item(&mut self, item: &mut Item) {
        let Some(attrs) = attributes_of_block(item).filter(|attrs| attrs.iter().any(is_ours)) else {
            return self.inside(item);
        };
        // A block that has the attribute itself may name only its own functions' arguments.
        let (mut attrs, mut survey) = (std::mem::take(attrs), Block { arguments: Vec::new(), ..*self });
        survey.inside(&mut item.clone());
        self.passes_on(&mut attrs, self.options_for(&|name| survey.arguments.contains(name)));
        self.arguments.extend(survey.arguments);
        attributes_of_block(item).into_iter().for_each(|own| own.append(&mut attrs));
    }

    /// The block's options, with only the arguments that are `there`.
    fn options_for(&self, there: &dyn Fn(&Ident) -> bool) -> Options {
        let mut options = self.options.clone();
        for names in [&mut options.skip, &mut options.opaque, &mut options.show] {
            names.retain(|name| name == "return" || there(name));
        }
        options
    }

    fn inside(&mut self, item: &mut Item) {
        match item {
            Item::Fn(function) => self.function(&mut function.attrs, &function.sig),
            Item::Impl(block) => {
                for item in &mut block.items {
                    if let ImplItem::Fn(function) = item {
                        self.function(&mut function.attrs, &function.sig);
                    }
                }
            }
            Item::Trait(block) => {
                for item in &mut block.items {
                    if let TraitItem::Fn(function @ syn::TraitItemFn { default: Some(_), .. }) = item {
                        self.function(&mut function.attrs, &function.sig);
                    }
                }
            }
            Item::Mod(module) => {
                let Some((_, items)) = &mut module.content else { return };
                let imports = items.iter().any(|item| {
                    matches!(item, Item::Use(_)) && mentions(item, &|name| name == "audited" || name == "super")
                });
                let outer = std::mem::replace(&mut self.imports_attribute, imports);
                items.iter_mut().for_each(|item| self.item(item));
                self.imports_attribute = outer;
            }
            _ => {}
        }
    }

    fn function(&mut self, attrs: &mut Vec<Attribute>, sig: &Signature) {
        let inputs = inputs::of(sig);
        for input in inputs.iter().filter(|input| input.bindings.len() == 1) {
            if !self.arguments.contains(&input.bindings[0]) {
                self.arguments.push(input.bindings[0].clone());
            }
        }
        let options = self.options_for(&|name| inputs.iter().any(|input| input.is_named(name)));
        let is_conditional =
            attrs.iter().any(|attr| attr.path().is_ident("cfg_attr") && mentions(attr, &|name| name == "audited"));
        if !self.passes_on(attrs, options.clone()) && !is_conditional && sig.constness.is_none() {
            let krate = options.krate();
            attrs.push(parse_quote!(#[#krate::audited(#options)]));
        }
    }

    /// If an item has the attribute itself, adds the block's options to those that it leaves open.
    fn passes_on(&self, attrs: &mut [Attribute], block: Options) -> bool {
        let Some(attr) = attrs.iter_mut().find(|attr| is_ours(attr)) else {
            return false;
        };
        let (path, krate) = (attr.path(), block.krate());
        let path = if self.imports_attribute || path.segments.len() > 1 {
            path.to_token_stream()
        } else {
            quote::quote!(#krate::audited)
        };
        let given = if let Meta::List(list) = &attr.meta { list.tokens.clone() } else { TokenStream::new() };
        // Options with a mistake stay as they are, and are reported when their turn comes.
        let options = syn::parse2::<Options>(given.clone()).map_or(given, |mut own| {
            own.stage = own.stage.or(block.stage);
            own.accept = own.accept.or(block.accept);
            own.krate = own.krate.or(block.krate);
            own.scope |= block.scope;
            let decided = [&own.skip[..], &own.opaque, &own.show].concat();
            for (names, inherited) in
                [(&mut own.skip, block.skip), (&mut own.opaque, block.opaque), (&mut own.show, block.show)]
            {
                names.extend(inherited.into_iter().filter(|name| !decided.contains(name)));
            }
            own.into_token_stream()
        });
        attr.meta = parse_quote!(#path(#options));
        true
    }
}

fn is_ours(attr: &Attribute) -> bool {
    attr.path().segments.last().is_some_and(|last| last.ident == "audited")
}

fn attributes_of_block(item: &mut Item) -> Option<&mut Vec<Attribute>> {
    match item {
        Item::Impl(syn::ItemImpl { attrs, .. })
        | Item::Trait(syn::ItemTrait { attrs, .. })
        | Item::Mod(syn::ItemMod { attrs, .. }) => Some(attrs),
        _ => None,
    }
}

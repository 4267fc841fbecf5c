//! The macros of [`audited`](https://docs.rs/audited). Depend on that crate, not this one.
//!
//! An attribute goes through `options` and `function` (parse), `inputs` (validate) and `expand`.

mod block;
mod body;
mod clone;
mod derive;
mod expand;
mod function;
mod inputs;
mod options;
mod types;
mod walk;

use function::Function;
use options::Options;
use proc_macro::TokenStream;
use proc_macro2::TokenStream as Tokens;

/// Makes a function time itself and fingerprint its arguments and result.
///
/// It goes on a function, or on an `impl` block, a trait or an inline module for all the functions
/// in it.
///
/// | option | meaning |
/// | --- | --- |
/// | `stage = "…"` | The stage. Without it a call takes the stage of what encloses it. |
/// | `name = "…"` | The name in reports, in place of the path. |
/// | `skip(a, b)` | These arguments do not affect the result. |
/// | `opaque(a, return)` | Never read these, though they matter. |
/// | `key = expr` | The input is this value and not the arguments. |
/// | `show(a)` | Print this argument's value in the log and in findings. |
/// | `dims = (rows, cols)` | The input's size. |
/// | `scope` | Beneath this function, repeats count only within one call of it. |
/// | `accept = "why"` | Its findings are intended. |
/// | `off` | Leave this function out of an annotated block. |
/// | `crate = path` | Where `audited` is, if it is renamed or re-exported. |
#[proc_macro_attribute]
pub fn audited(options: TokenStream, item: TokenStream) -> TokenStream {
    // The item goes out with the error, so that one mistake gives one message.
    let fall_back = |error: syn::Error| [error.into_compile_error().into(), item.clone()].into_iter().collect();
    match attribute(options.into(), item.clone().into()) {
        Ok(Some(expanded)) => expanded.into(),
        Ok(None) => item,
        Err(error) => fall_back(error),
    }
}

/// `None` leaves the item exactly as it is.
fn attribute(options: Tokens, item: Tokens) -> syn::Result<Option<Tokens>> {
    let options: Options = syn::parse2(options)?;
    let Ok(function) = syn::parse2::<Function>(item.clone()) else {
        return block::expand(&options, item);
    };
    // A hand-written attribute under `cfg_attr` has had its turn by now, if it is on.
    let is_audited = options.unmarked && body::mentions(&function.body, &|name| name == "__AUDITED_SITE");
    if options.off || is_audited || function.is_naked() {
        return Ok(None);
    }
    if !options.goes_last && function.needs_to_stay_async() {
        return Ok(Some(function.with_attribute_last(&options)));
    }
    let inputs = match inputs::resolve(&function, &options) {
        Err(_) if options.unmarked => return Ok(None),
        inputs => inputs?,
    };
    Ok((!cfg!(feature = "off")).then(|| expand::function(&function, &options, &inputs)))
}

/// Compares a struct or enum field by field, each in the best way that its type allows.
///
/// `#[fingerprint(skip)]` leaves a field out. `#[fingerprint(crate = path)]` on the type says where
/// `audited` is.
#[proc_macro_derive(Fingerprint, attributes(fingerprint))]
pub fn derive_fingerprint(item: TokenStream) -> TokenStream {
    syn::parse(item).and_then(derive::fingerprint).unwrap_or_else(syn::Error::into_compile_error).into()
}

/// What `cargo audited` puts in place of `derive(Clone)`: the same, but audited.
#[doc(hidden)]
#[proc_macro_derive(AuditedClone, attributes(fingerprint))]
pub fn derive_clone(item: TokenStream) -> TokenStream {
    syn::parse(item).and_then(clone::expand).unwrap_or_else(syn::Error::into_compile_error).into()
}

/// This crate's folder, from which `cargo audited` takes its copy when it is built.
#[doc(hidden)]
#[proc_macro]
pub fn source_folder(_: TokenStream) -> TokenStream {
    let folder = env!("CARGO_MANIFEST_DIR");
    quote::quote!(#folder).into()
}

//! Writes the audited function.
//!
//! ```text
//! fn f(mut a: A, (b, c): B) -> R { body }
//!
//! fn f(a: A, argument_1: B) -> R {
//!     let call = match recorded(&SITE) {
//!         Some(site) => enter(site, (Argument(&a), (Argument(&argument_1), ()))),
//!         None => Call::UNRECORDED,
//!     };
//!     let result: R = {                     // in a closure, if the body may return early
//!         let mut a = a;                    // in order, so that they drop as before
//!         let argument_1 = argument_1; let (b, c) = argument_1;
//!         if true { body } else { never() }
//!     };
//!     if let Some(exit) = call.ending() { exit.ok(&result) }
//!     result
//! }
//! ```

use crate::body::{Body, mentions};
use crate::function::Function;
use crate::inputs::{Input, Role};
use crate::options::Options;
use crate::types::{self, Output};
use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::{FnArg, Meta, Signature, Type, parse_quote};

/// Our variables cannot be seen by the user's code, nor theirs captured by ours.
macro_rules! hygienic {
    ($($tokens:tt)*) => { quote_spanned!(Span::mixed_site()=> $($tokens)*) };
}

mod reading;

struct Expansion<'a> {
    function: &'a Function,
    body: &'a Body,
    options: &'a Options,
    inputs: &'a [Input],
    output: Output,
    /// The path of the runtime's module for expansions.
    rt: TokenStream,
}

pub fn function(function: &Function, options: &Options, inputs: &[Input]) -> TokenStream {
    let Function { attrs, vis, default, sig, body: Some(body) } = function else { return TokenStream::new() };
    let krate = options.krate();
    let output = Output::of(&sig.output, sig.asyncness.is_some());
    let expansion = Expansion { function, body, options, inputs, output, rt: quote!(#krate::__private) };
    let sig = expansion.signature();
    let statements = if function.sig.asyncness.is_some() { expansion.async_body() } else { expansion.plain_body() };
    // The compiler would have inlined it unasked, and with our code in it no longer does.
    let inline = (options.unmarked && body.is_tiny() && function.has_no_say_on_inlining()).then(|| quote!(#[inline]));
    let inner_attrs = &body.inner_attrs;
    let body = body.braced(quote!(#(#inner_attrs)* #statements));
    quote!(#(#attrs)* #inline #vis #default #sig #body)
}

impl Expansion<'_> {
    fn signature(&self) -> Signature {
        let (rt, mut sig) = (&self.rt, self.function.sig.clone());
        for (parameter, input) in sig.inputs.iter_mut().zip(self.inputs) {
            let FnArg::Typed(parameter) = parameter else { continue };
            let variable = &input.variable;
            *parameter.pat = parse_quote!(#variable);
            // The binding in the body is where an expected lint fires, if anywhere.
            for attr in &mut parameter.attrs {
                if let Meta::List(list) = &mut attr.meta
                    && list.path.is_ident("expect")
                {
                    list.path = parse_quote!(allow);
                }
            }
        }
        // One wrapper around one async block is the least that can see each poll. An `async fn`
        // around that would copy the arguments again, and halve how deep calls can nest.
        // This `impl` is of our edition, so it captures all that the `async fn` did.
        if sig.asyncness.take().is_some() {
            let output = self.async_output();
            sig.output = parse_quote!(-> impl #rt::Future<Output = #output>);
        }
        sig
    }

    fn returns_closure(&self) -> bool {
        let is_fn = |name: &syn::Ident| {
            ["Fn", "FnMut", "FnOnce", "AsyncFn", "AsyncFnMut", "AsyncFnOnce"].iter().any(|one| name == one)
        };
        matches!(&self.output, Output::Value(ty) if types::is_inferred(ty) && mentions(ty, &is_fn))
    }

    fn async_output(&self) -> Type {
        let rt = &self.rt;
        match &self.output {
            Output::Value(ty) => ty.clone(),
            Output::Never => parse_quote!(#rt::Never),
            _ => parse_quote!(()),
        }
    }

    fn async_body(&self) -> TokenStream {
        let (rt, output) = (&self.rt, self.async_output());
        let (site, enter, slot, result) = (self.site(), self.enter(), self.slot(&output), self.read_output(&output));
        let steer = self.returns_closure().then(|| {
            hygienic!(if false {
                return __audited_slot.conjure_future();
            })
        });
        // The block holds its captures in the order of their first mention, and drops them so.
        let captures = self.inputs.iter().map(|input| {
            let (cfgs, variable) = (input.cfgs(), &input.variable);
            hygienic!(#cfgs let _ = &#variable;)
        });
        let inner = self.inner();
        hygienic! {
            let __audited_slot = #slot;
            #steer
            #rt::audit_async(__audited_slot, async move {
                #(#captures)*
                if let #rt::Some(__audited_site) = #rt::awaited(#site) { #enter.hand_to_wrapper() }
                if false { return __audited_slot.conjure(); }
                #inner
            }, #result)
        }
    }

    fn plain_body(&self) -> TokenStream {
        let (rt, site, enter) = (&self.rt, self.site(), self.enter());
        let recorded = if self.options.unmarked { quote!(recorded_unmarked) } else { quote!(recorded) };
        let start = |start: TokenStream, ty: TokenStream| {
            hygienic!(let __audited_call = match #rt::#recorded(#site) {
                #rt::Some(__audited_site) => #start,
                #rt::None => #rt::#ty::UNRECORDED,
            };)
        };
        let can_see_result = |ty: &Type| !(self.function.tracks_caller() && self.needs_closure(ty));
        let returned: Type = parse_quote!(_);
        let (ty, output, wrap) = match &self.output {
            Output::Value(ty)
                if can_see_result(ty) && !matches!(types::bare(ty), Type::ImplTrait(_) | Type::Macro(_)) =>
            {
                let (start, run) = (start(enter, quote!(Call)), self.run(ty));
                let result = self.read_result(ty, hygienic!(&__audited_result));
                return hygienic! {
                    #start
                    #run
                    if let #rt::Some(__audited_exit) = __audited_call.ending() { #result }
                    __audited_result
                };
            }
            Output::Future(output) if can_see_result(&returned) => (&returned, output, hygienic!(wrap)),
            Output::BoxedFuture { boxed, output } if can_see_result(boxed) => (&**boxed, output, hygienic!(wrap_boxed)),
            output => {
                let (returns_nothing, inner) = (matches!(output, Output::Nothing), self.inner());
                let start = start(hygienic!(#enter.guard::<#returns_nothing>()), quote!(Guard));
                return hygienic!(#start #inner);
            }
        };
        let start = if self.body.only_builds_a_future() {
            let arguments = self.arguments();
            start(hygienic!(#rt::defer(__audited_site, #rt::instance(&|| ()), &mut #arguments)), quote!(Launch))
        } else {
            start(enter, quote!(Call))
        };
        // A box knows its own output, which an alias may have changed from how it reads.
        let slot_type = if matches!(self.output, Output::BoxedFuture { .. }) { &returned } else { output };
        let (run, slot, result) = (self.run(ty), self.slot(slot_type), self.read_output(output));
        hygienic! {
            #start
            #run
            __audited_call.launch().#wrap(#slot, __audited_result, #result)
        }
    }

    fn needs_closure(&self, ty: &Type) -> bool {
        types::is_inferred(ty) || self.body.may_return_early()
    }

    /// Runs the body, into `__audited_result`.
    fn run(&self, ty: &Type) -> TokenStream {
        let inner = self.inner();
        if !self.needs_closure(ty) {
            return hygienic!(let __audited_result: #ty = { #inner };);
        }
        let slot = self.slot(ty);
        let steer = (types::is_inferred(ty) && matches!(self.output, Output::Value(_))).then(|| {
            hygienic!(if false {
                return __audited_slot.conjure();
            })
        });
        // Were only some of its fields captured, the rest would drop at another time.
        let whole_self = self
            .inputs
            .iter()
            .find(|input| input.pattern.is_none())
            .map(|Input { variable, .. }| hygienic!(let _ = &#variable;));
        hygienic! {
            let __audited_slot = #slot;
            #steer
            let __audited_result = __audited_slot.run(move || { #whole_self #inner });
        }
    }

    fn slot(&self, ty: &Type) -> TokenStream {
        let (rt, ty) = (&self.rt, types::with_holes(ty));
        hygienic!(#rt::Slot::<#ty>::NEW)
    }

    /// The user's own bindings and body. Binding again is also what keeps their warnings alive.
    fn inner(&self) -> TokenStream {
        let bindings = self.inputs.iter().filter_map(|input| {
            let (Input { variable, attrs, .. }, cfgs) = (input, input.cfgs());
            Some(match input.pattern.as_ref()? {
                pattern if input.bindings.contains(variable) => hygienic!(#(#attrs)* let #pattern = #variable;),
                pattern => {
                    let mutability = mentions(pattern, &|word| word == "mut").then(|| quote!(mut));
                    hygienic!(#cfgs let #mutability #variable = #variable; #(#attrs)* let #pattern = #variable;)
                }
            })
        });
        // An argument that only an option reads is not unused.
        let Options { key, dims, show, .. } = self.options;
        let (rows, cols) = dims.clone().unzip();
        let by_options = quote!(#key #rows #cols #(#show)*);
        let read = self.inputs.iter().flat_map(|input| {
            let names = input.bindings.iter().filter(|&name| mentions(&by_options, &|used| used == name));
            names.map(|name| (name, input.cfgs())).map(|(name, cfgs)| hygienic!(#cfgs let _ = &#name;))
        });
        let bindings = bindings.chain(read);
        let (rt, block) = (&self.rt, self.body.block());
        // A closure takes its signature from an `impl Fn`, but not through an `if`.
        if self.returns_closure() {
            let body = hygienic!('__audited_body: #block);
            let value =
                if self.function.sig.asyncness.is_some() { hygienic!(__audited_slot.expect(#body)) } else { body };
            return hygienic!(#(#bindings)* return #value;);
        }
        hygienic!(#(#bindings)* if true #block else { #rt::never() })
    }

    fn site(&self) -> TokenStream {
        let (rt, options) = (&self.rt, self.options);
        let at = self.function.sig.fn_token.span.unwrap();
        let (file, line) = (at.file(), at.line() as u32);
        let texts = [(quote!(name), &options.name), (quote!(stage), &options.stage), (quote!(accept), &options.accept)];
        let texts =
            texts.into_iter().filter_map(|(field, text)| text.as_ref().map(|text| quote!(#field: #rt::Some(#text),)));
        let mutates = |role: &dyn Fn(Role) -> bool| {
            self.inputs.iter().any(|input| input.is_mutable_reference && role(input.role))
        };
        let mutates = if mutates(&|role| role != Role::Skipped) {
            Some(quote!(Input))
        } else {
            mutates(&|_| true).then(|| quote!(Skipped))
        };
        let has_result = match &self.output {
            Output::Nothing | Output::Never => false,
            Output::Future(output) | Output::BoxedFuture { output, .. } => {
                !matches!(types::bare(output), Type::Tuple(tuple) if tuple.elems.is_empty())
            }
            Output::Value(_) => true,
        };
        let has_input =
            has_result || options.key.is_some() || self.inputs.iter().any(|input| input.role != Role::Skipped);
        let others = [
            mutates.map(|mutates| quote!(mutates: #rt::Mutates::#mutates,)),
            (!has_input).then(|| quote!(has_input: false,)),
            options.scope.then(|| quote!(scope: true,)),
            (!options.show.is_empty()).then(|| quote!(shows: true,)),
            options.unmarked.then(|| quote!(origin: #rt::Origin::Instrumented, aborts: #rt::cfg!(panic = "abort"),)),
            options.uses.as_ref().map(|uses| quote!(uses: #uses,)),
        ];
        let labels = self.labels();
        hygienic!({
            fn __audited_path() -> &'static #rt::str {
                #rt::type_name_of_val(&__audited_path)
            }
            static __AUDITED_SITE: #rt::Site = #rt::Site::new(#rt::Source {
                path: __audited_path, file: #file, line: #line, labels: &[#(#labels),*], #(#texts)* #(#others)* ..#rt::Source::PLAIN
            });
            &__AUDITED_SITE
        })
    }
}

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
use quote::{ToTokens, quote, quote_spanned};
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, FnArg, Meta, Pat, Signature, Type, parse_quote};

/// Our variables cannot be seen by the user's code, nor theirs captured by ours.
macro_rules! hygienic {
    ($($tokens:tt)*) => { quote_spanned!(Span::mixed_site()=> $($tokens)*) };
}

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

    /// Starts a call of `__audited_site`.
    fn enter(&self) -> TokenStream {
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
    fn labels(&self) -> Vec<TokenStream> {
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
    fn arguments(&self) -> TokenStream {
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
        struct Lend(TokenStream);
        impl VisitMut for Lend {
            fn visit_pat_mut(&mut self, pattern: &mut Pat) {
                match pattern {
                    Pat::Ident(binding) if !mentions(&self.0, &|name| *name == binding.ident) => {
                        *pattern = binding.subpat.take().map_or(parse_quote!(_), |(_, inner)| *inner);
                        return self.visit_pat_mut(pattern);
                    }
                    Pat::Ident(binding) => (binding.by_ref, binding.mutability) = (Some(Default::default()), None),
                    Pat::Struct(fields) => {
                        fields.fields.iter_mut().for_each(|field| field.colon_token = Some(Default::default()))
                    }
                    _ => {}
                }
                visit_mut::visit_pat_mut(self, pattern);
            }
        }
        let used = |input: &&Input| {
            !input.bindings.contains(&input.variable) && mentions(&expression, &|name| input.bindings.contains(name))
        };
        let lent = self.inputs.iter().filter(used).filter_map(|input| {
            let (mut pattern, variable, cfgs) = (input.pattern.clone()?, &input.variable, input.cfgs());
            Lend(expression.to_token_stream()).visit_pat_mut(&mut pattern);
            // `ref` cannot be written where a pattern looks through a reference by itself.
            let looks_through = !matches!(pattern, Pat::Reference(_) | Pat::Ident(_))
                && matches!(input.ty.as_ref().map(types::bare), Some(Type::Reference(_)));
            let star = looks_through.then(|| quote!(*));
            Some(hygienic!(#cfgs let #pattern = #star #variable;))
        });
        lent.collect()
    }

    /// A closure that hands over a future's output of type `ty`.
    fn read_output(&self, ty: &Type) -> TokenStream {
        let result = self.read_result(ty, hygienic!(__audited_result));
        hygienic!(|__audited_result, __audited_exit| #result)
    }

    /// Hands `result`, a reference to a `ty`, to `__audited_exit`.
    fn read_result(&self, ty: &Type, result: TokenStream) -> TokenStream {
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

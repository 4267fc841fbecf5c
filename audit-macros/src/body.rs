//! What can be told of a body, and what has to be mended in it, from its tokens alone.

use proc_macro2::{Delimiter, Group, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::parse::{Parse, ParseStream};
use syn::{Attribute, Expr, Result, braced};

/// Macros that hide no `return`, and keywords that can stand before a `!`.
const HARMLESS: [&str; 32] = [
    "assert",
    "assert_eq",
    "assert_ne",
    "debug_assert",
    "debug_assert_eq",
    "debug_assert_ne",
    "panic",
    "todo",
    "unimplemented",
    "unreachable",
    "print",
    "println",
    "eprint",
    "eprintln",
    "format",
    "format_args",
    "write",
    "writeln",
    "vec",
    "matches",
    "dbg",
    "cfg",
    "concat",
    "stringify",
    "line",
    "file",
    "env",
    "include_str",
    "if",
    "while",
    "match",
    "in",
];

pub struct Body {
    pub inner_attrs: Vec<Attribute>,
    statements: TokenStream,
    braces: Span,
    /// The body as it came, if it can go out like that. Errors then point at the right brace.
    untouched: Option<Group>,
}

impl Parse for Body {
    fn parse(input: ParseStream) -> Result<Self> {
        let whole = input.fork().parse::<TokenTree>();
        let inside;
        let braces = braced!(inside in input).span.join();
        let (inner_attrs, statements) = (inside.call(Attribute::parse_inner)?, keep_precedence(inside.parse()?));
        let untouched = match whole {
            Ok(TokenTree::Group(group))
                if group.delimiter() == Delimiter::Brace && inner_attrs.is_empty() && !has_fragment(group.stream()) =>
            {
                Some(group)
            }
            _ => None,
        };
        Ok(Self { inner_attrs, statements, braces, untouched })
    }
}

impl ToTokens for Body {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        let Self { inner_attrs, statements, .. } = self;
        tokens.extend(self.braced(quote!(#(#inner_attrs)* #statements)));
    }
}

impl Body {
    /// Puts `tokens` in the user's braces, which carry the user's edition and lint context.
    pub fn braced(&self, tokens: TokenStream) -> TokenStream {
        let mut group = Group::new(Delimiter::Brace, tokens);
        group.set_span(self.braces);
        group.into_token_stream()
    }

    /// The body as a block, without its inner attributes.
    pub fn block(&self) -> TokenStream {
        self.untouched.as_ref().map_or_else(|| self.braced(self.statements.clone()), ToTokens::to_token_stream)
    }

    /// Whether it is about one line long.
    pub fn is_tiny(&self) -> bool {
        fn length(tokens: TokenStream) -> usize {
            tokens
                .into_iter()
                .map(|token| if let TokenTree::Group(group) = token { 1 + length(group.stream()) } else { 1 })
                .sum()
        }
        length(self.statements.clone()) <= 40
    }

    /// Whether it may leave other than by its end.
    pub fn may_return_early(&self) -> bool {
        fn scan(tokens: TokenStream) -> bool {
            let tokens: Vec<_> = tokens.into_iter().collect();
            (0..tokens.len()).any(|at| match &tokens[at..] {
                [TokenTree::Group(group), ..] => scan(group.stream()),
                [TokenTree::Ident(name), ..] if name == "return" || name == "become" => true,
                [TokenTree::Ident(name), bang, TokenTree::Group(_), ..] if is_punct(bang, "!") => {
                    !HARMLESS.iter().any(|known| name == known)
                }
                [token, ..] => is_punct(token, "?"),
                [] => false,
            })
        }
        scan(self.statements.clone())
    }

    /// Whether it is just `async { … }` or `Box::pin(async { … })`, as `#[async_trait]` writes it.
    pub fn only_builds_a_future(&self) -> bool {
        let is_async = |tokens: &TokenStream| matches!(tokens.clone().into_iter().next(), Some(TokenTree::Ident(word)) if word == "async");
        let tokens: Vec<_> = self.statements.clone().into_iter().collect();
        let is_pinned = matches!(&tokens[..], [.., TokenTree::Ident(pin), TokenTree::Group(inner)] if pin == "pin" && is_async(&inner.stream()));
        (is_pinned || is_async(&self.statements)) && !tokens.iter().any(|token| is_punct(token, ";"))
    }
}

fn is_punct(token: &TokenTree, any_of: &str) -> bool {
    matches!(token, TokenTree::Punct(punct) if any_of.contains(punct.as_char()))
}

/// Whether any identifier in `tokens` passes `test`.
pub fn mentions(tokens: impl ToTokens, test: &dyn Fn(&syn::Ident) -> bool) -> bool {
    tokens.into_token_stream().into_iter().any(|token| match token {
        TokenTree::Group(group) => mentions(group.stream(), test),
        TokenTree::Ident(name) => test(&name),
        _ => false,
    })
}

/// The compiler forgets that a `macro_rules!` fragment was one operand once it has been through a
/// procedural macro: `5 * $e` with `1 + 1` would give 6. So where it matters, it gets parentheses.
pub fn keep_precedence(tokens: TokenStream) -> TokenStream {
    let tokens: Vec<_> = tokens.into_iter().collect();
    let mended = tokens.iter().enumerate().map(|(at, token)| {
        let TokenTree::Group(group) = token else { return token.clone() };
        let (before, after) = (&tokens[..at], &tokens[at + 1..]);
        let inside = keep_precedence(group.stream());
        if group.delimiter() == Delimiter::None && would_come_apart(&inside, before, after) {
            return Group::new(Delimiter::Parenthesis, inside).into();
        }
        // An untouched group keeps the separate spans of its two delimiters.
        if !has_fragment(group.stream()) {
            return token.clone();
        }
        let mut rebuilt = Group::new(group.delimiter(), inside);
        rebuilt.set_span(group.span());
        rebuilt.into()
    });
    mended.collect()
}

fn has_fragment(tokens: TokenStream) -> bool {
    tokens.into_iter().any(|token| matches!(token, TokenTree::Group(group) if group.delimiter() == Delimiter::None || has_fragment(group.stream())))
}

fn would_come_apart(fragment: &TokenStream, before: &[TokenTree], after: &[TokenTree]) -> bool {
    let binds_left = match before {
        [.., first, last] if is_punct(first, "=") && is_punct(last, ">") => false,
        [.., first, last] if is_punct(last, "=") => is_punct(first, "=!<>."),
        [.., TokenTree::Ident(word)] => word == "mut" || word == "const",
        [.., last] => is_punct(last, "+-*/%^!&|<>.@"),
        [] => false,
    };
    let (binds_right, brace_follows) = match after {
        [first, second, ..] if is_punct(first, "=") => (is_punct(second, "="), false),
        [TokenTree::Group(group), ..] => (
            group.delimiter() != Delimiter::Brace && group.delimiter() != Delimiter::None,
            group.delimiter() == Delimiter::Brace,
        ),
        [TokenTree::Ident(word), ..] => (word == "as", false),
        [first, ..] => (is_punct(first, "+-*/%^!&|<>.?"), false),
        [] => (false, false),
    };
    let is_called = matches!(after, [TokenTree::Group(group), ..] if group.delimiter() == Delimiter::Parenthesis);
    match syn::parse2(fragment.clone()) {
        Ok(
            Expr::Binary(_)
            | Expr::Unary(_)
            | Expr::Cast(_)
            | Expr::Range(_)
            | Expr::Closure(_)
            | Expr::Reference(_)
            | Expr::RawAddr(_)
            | Expr::Assign(_)
            | Expr::Return(_)
            | Expr::Break(_),
        ) => binds_left || binds_right,
        Ok(Expr::Lit(_)) => binds_right && fragment.to_string().starts_with('-'),
        Ok(Expr::Field(_)) => is_called,
        Ok(Expr::Struct(_)) => brace_follows || binds_right,
        // At the start of a statement these would end it, and leave `- 1` as the next.
        Ok(Expr::If(_) | Expr::Match(_)) => binds_right,
        _ => false,
    }
}

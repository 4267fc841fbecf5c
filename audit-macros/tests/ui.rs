//! The compiler's messages. trybuild builds all of a package's dev-dependencies again, and this one has few.

#[test]
fn mistakes_get_one_error_on_their_token() {
    trybuild::TestCases::new().compile_fail("tests/ui/*.rs");
}

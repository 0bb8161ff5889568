//! From text to a [`Formula`].

use std::str::FromStr;

use winnow::ascii::{dec_uint, float, multispace0};
use winnow::combinator::{alt, cut_err, delimited, fail, opt, preceded, separated, separated_pair};
use winnow::error::{ContextError, ErrMode, StrContext};
use winnow::token::{one_of, take_while};
use winnow::{ModalResult, Parser};

use super::operator::{CALLED, INFIX};
use super::{Formula, Operator, Selection, Statistic, Term};

/// These bound the depth of a tree, and so the stack that walking it takes.
const MAX_OPERATORS: usize = 400;
const MAX_NESTING: usize = 40;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum SyntaxError {
    #[error("expected {expected} at {rest:.30?}")]
    Unexpected { expected: String, rest: String },
    #[error("the formula has over {MAX_OPERATORS} operators or {MAX_NESTING} levels of brackets")]
    TooLarge,
}

impl FromStr for Formula {
    type Err = SyntaxError;

    fn from_str(text: &str) -> Result<Self, SyntaxError> {
        if is_too_large(text) {
            return Err(SyntaxError::TooLarge);
        }
        delimited(multispace0, formula, multispace0).parse(text).map_err(|error| {
            let label = error.inner().context().find_map(|context| match context {
                StrContext::Label(label) => Some(*label),
                _ => None,
            });
            let expected = label.unwrap_or("an operator").to_owned();
            SyntaxError::Unexpected { expected, rest: text[error.offset()..].to_owned() }
        })
    }
}

fn is_too_large(text: &str) -> bool {
    let depths = text.bytes().scan(0_usize, |depth, byte| {
        *depth = (*depth + usize::from(b"([".contains(&byte)))
            .saturating_sub(usize::from(b")]".contains(&byte)));
        Some(*depth)
    });
    let operators = text.bytes().filter(|byte| b"+-*/%<>=,".contains(byte)).count();
    depths.max() > Some(MAX_NESTING) || operators + text.matches("else").count() > MAX_OPERATORS
}

fn token<'a>(text: &'static str) -> impl Parser<&'a str, &'a str, ErrMode<ContextError>> {
    delimited(multispace0, text, multispace0)
}

fn expect<'a>(text: &'static str) -> impl Parser<&'a str, &'a str, ErrMode<ContextError>> {
    cut_err(token(text)).context(StrContext::Label(text))
}

fn refuse<T>(input: &mut &str, expected: &'static str) -> ModalResult<T> {
    cut_err(fail).context(StrContext::Label(expected)).parse_next(input)
}

fn formula(input: &mut &str) -> ModalResult<Formula> {
    let then = operations(input, 1)?;
    if opt(token("if")).parse_next(input)?.is_none() {
        return Ok(then);
    }
    let condition = operations(input, 1)?;
    let otherwise = preceded(expect("else"), formula).parse_next(input)?;
    Ok(Term::Choice([then, condition, otherwise]).into())
}

/// Operands joined by operators that bind at least as tightly as `least`.
fn operations(input: &mut &str, least: u8) -> ModalResult<Formula> {
    let mut left = operand(input)?;
    loop {
        let rest = input.trim_start();
        let next = INFIX.iter().find(|infix| rest.starts_with(infix.1));
        let Some(&(operator, symbol, binding)) = next.filter(|infix| infix.2 >= least) else {
            return Ok(left);
        };
        *input = rest[symbol.len()..].trim_start();
        let right = operations(input, binding + u8::from(operator != Operator::Power))?;
        left = Term::Binary(operator, left, right).into();
    }
}

fn operand(input: &mut &str) -> ModalResult<Formula> {
    const TIGHTER_THAN_A_SIGN: u8 = 4;
    match input.chars().next() {
        Some('(') => delimited(token("("), formula, expect(")")).parse_next(input),
        Some('-') => {
            token("-").parse_next(input)?;
            let value = operations(input, TIGHTER_THAN_A_SIGN)?;
            Ok(Formula::from(Term::Number(0.0)).with(Operator::Subtract, &value))
        }
        Some('$') => {
            preceded('$', name).map(|name| Term::Variable(name.into()).into()).parse_next(input)
        }
        Some('0'..='9' | '.') => float.map(|number| Term::Number(number).into()).parse_next(input),
        _ => named(input).map(Formula::from),
    }
}

fn name<'a>(input: &mut &'a str) -> ModalResult<&'a str> {
    let first = one_of(('a'..='z', 'A'..='Z', '_'));
    let rest =
        take_while(0.., |letter: char| letter.is_ascii_alphanumeric() || "_.".contains(letter));
    let label = StrContext::Label("a number, a name or a bracket");
    cut_err((first, rest).take()).context(label).parse_next(input)
}

fn named(input: &mut &str) -> ModalResult<Term> {
    let start = *input;
    let word = name(input)?;
    if opt(token("(")).parse_next(input)?.is_some() {
        let Some(term) = call(word, input)? else {
            *input = start;
            return refuse(input, "a known function with the right number of arguments");
        };
        return expect(")").parse_next(input).map(|_| term);
    }
    let index = alt(("*".value(None), formula.map(Some)));
    Ok(match opt(delimited(token("["), index, expect("]"))).parse_next(input)? {
        Some(index) => Term::Channel(word.into(), index),
        None if word == "None" => Term::Nothing,
        None => Term::Name(word.into()),
    })
}

fn find<T: Copy>(names: &[(T, &str)], wanted: &str) -> Option<T> {
    names.iter().find(|named| named.1 == wanted).map(|named| named.0)
}

fn call(function: &str, input: &mut &str) -> ModalResult<Option<Term>> {
    match function {
        "reduce" => return reduce(input).map(Some),
        "select" => {
            let (values, selections) =
                separated_pair(formula, expect(","), list(selection)).parse_next(input)?;
            return Ok(Some(Term::Select(values, selections.into())));
        }
        "accumulate" => {
            let (counter, resolution) =
                separated_pair(name, expect(","), name).parse_next(input)?;
            let is_known = ["HIGH_RES", "LOW_RES", "NONE"].contains(&resolution);
            return Ok(is_known.then(|| Term::Accumulate(counter.into(), resolution.into())));
        }
        _ => {}
    }
    let arguments: Vec<Formula> = separated(1.., formula, token(",")).parse_next(input)?;
    Ok(match (function, &arguments[..]) {
        ("TO_INT", [value]) => {
            Some(Term::Binary(Operator::Truncate, value.clone(), Term::Number(0.0).into()))
        }
        ("FLOOR", [value]) => {
            Some(Term::Binary(Operator::FloorDivide, value.clone(), Term::Number(1.0).into()))
        }
        ("CEIL", [value]) => {
            Some(Term::Binary(Operator::Ceiling, value.clone(), Term::Number(0.0).into()))
        }
        ("QUANTILE", [values, share]) => match *share.term() {
            Term::Number(share) if (0.0..=1.0).contains(&share) => {
                let millionths = (share * f64::from(Statistic::MILLION)).round() as u32;
                Some(Term::Statistic(Statistic::Quantile(millionths), values.clone()))
            }
            _ => None,
        },
        (_, [values]) => find(&Statistic::NAMED, function)
            .map(|statistic| Term::Statistic(statistic, values.clone())),
        (_, [first, between @ .., last]) => find(&CALLED, function)
            .filter(|_| between.is_empty() || ["MIN", "MAX"].contains(&function))
            .map(|operator| {
                let left = between.iter().fold(first.clone(), |all, next| all.with(operator, next));
                Term::Binary(operator, left, last.clone())
            }),
        _ => None,
    })
}

fn list<'a, T>(
    item: impl Parser<&'a str, T, ErrMode<ContextError>>,
) -> impl Parser<&'a str, Vec<T>, ErrMode<ContextError>> {
    delimited(expect("["), separated(1.., item, token(",")), expect("]"))
}

fn reduce(input: &mut &str) -> ModalResult<Term> {
    let values = formula(input)?;
    let fold = name.verify_map(Statistic::fold_named);
    let fold = cut_err(fold).context(StrContext::Label("sum, avr, min or max"));
    let fold = preceded(expect(","), fold).parse_next(input)?;
    let dimensions = opt(preceded(token(","), list(name.map(Box::from)))).parse_next(input)?;
    Ok(Term::Reduce(fold, values, dimensions.unwrap_or_default().into()))
}

fn selection(input: &mut &str) -> ModalResult<Selection> {
    let range = (dec_uint, opt(preceded(token(":"), dec_uint)))
        .map(|(first, last): (u32, Option<u32>)| first..=last.unwrap_or(first));
    separated_pair(name.map(Box::from), expect("="), list(range)).parse_next(input)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_formula_prints_as_it_parses() {
        for text in [
            "100 * SUM(TCC_HIT[3]) / SUM(TCC_HIT[3] + TCC_MISS[channel])",
            "a - (b - c) + (2 ** 3) ** $x // 4",
            "a / b if b != 0 else None",
            "QUANTILE(sm__inst_executed.sum, 0.25) + MAX(TO_INT(a), 1)",
            "reduce(select(A, [DIMENSION_XCC=[0:1,3:3]]), avr, [DIMENSION_XCC])",
            "accumulate(SQ_LEVEL_WAVES, HIGH_RES) / reduce(TCC_REQ[*], max)",
        ] {
            assert_eq!(text.parse::<Formula>().unwrap().to_string(), text);
        }
    }

    #[test]
    fn a_mistake_is_pointed_at() {
        let message = |text: &str| text.parse::<Formula>().unwrap_err().to_string();
        assert_eq!(message("(a + ) * 2"), r#"expected a number, a name or a bracket at ") * 2""#);
        assert_eq!(message("SUM(a"), r#"expected ) at """#);
        assert_eq!(message("a b"), r#"expected an operator at "b""#);
        assert!(message("1 + TOTAL(a)").ends_with(r#"arguments at "TOTAL(a)""#));
        assert!(message(&"(".repeat(100_000)).contains("levels of brackets"));
        assert!(message(&"-".repeat(100_000)).contains("operators"));
    }
}

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use warpwave_capture::sql::Value;

use crate::twins::{Twins, answer};

/// Each has kernels as `k`, and a table `t` with a name.
const JOINS: &[(&str, &[&str])] = &[
    ("kernels k", &[]),
    ("kernels k", &[]),
    ("kernels k join api_calls t on k.correlation_id = t.correlation_id", &["t.status"]),
    ("api_calls t join kernels k using (pid, correlation_id)", &["t.duration_ns", "t.status"]),
    ("kernels k left join api_calls t using (host, correlation_id)", &["t.status", "t.end_ns"]),
    ("counters t left join kernels k using (process, dispatch_id)", &["t.value"]),
    ("kernels k, counters t on t.dispatch_id = k.dispatch_id and t.name <> k.name", &["t.value"]),
    (
        "operators t, kernels k join attributions a on a.pid = k.pid \
         and a.correlation_id = k.correlation_id and t.id = a.operator_id",
        &["t.parent_id"],
    ),
    (
        "kernels k left join attributions a using (pid, correlation_id) \
         left join operators t on t.pid = k.pid and t.id = a.operator_id",
        &["t.parent_id", "t.id"],
    ),
];
const NUMBERS: &[&str] = &["k.duration_ns", "k.start_ns", "k.stream", "k.device", "k.rank"];
const CONSTANTS: &[&str] = &["0", "1", "2", "20", "2500", "0.5", "1e3", "2305843009213693952.0"];
const WORDS: &[&str] = &["'gemm'", "'5'", "5", "'it''s'", "'absent'", "''", "null"];

type Text = BoxedStrategy<String>;

fn one_of(words: &[&'static str]) -> Text {
    select(words.to_vec()).prop_map(String::from).boxed()
}

/// Fills the `$1`, `$2` … of one of `forms`.
fn filled(forms: &[&'static str], parts: &[&Text]) -> Text {
    let parts: Vec<Text> = parts.iter().copied().cloned().collect();
    let fill = |(form, parts): (String, Vec<String>)| {
        parts.iter().zip(1..).fold(form, |form, (part, at)| form.replace(&format!("${at}"), part))
    };
    (one_of(forms), parts).prop_map(fill).boxed()
}

fn query((from, more): (&'static str, &[&'static str])) -> Text {
    let texts = one_of(&["k.name", "k.host", if more.is_empty() { "k.symbol" } else { "t.name" }]);
    let column = one_of(&[NUMBERS, more, more].concat());
    let plain = prop_oneof![3 => column.clone(), 1 => one_of(CONSTANTS)].boxed();
    let forms = [
        "$1",
        "$1",
        "$1 + $2",
        "$1 - $2",
        "$1 * $2",
        "$1 / $2",
        "$1 % $2",
        "-$1",
        "($1)",
        "cast($1 as real)",
    ];
    let number = filled(&forms, &[&column, &plain]);
    let forms = [
        "$1 > $2",
        "$1 <= $2",
        "$1 = $2",
        "$1 <> $2",
        "$1",
        "$1 is null",
        "$1 is not null",
        "$1 between $2 and 3000",
        "$1 not in (1, $2)",
        "$3 = $4",
        "$3 like 'g%'",
        "$3 < $4",
        "$3 in ('add', $4)",
        "$1 = '1'",
        "$3 = $4 collate nocase",
        "$1 >= $2",
    ];
    let test = filled(&forms, &[&number, &plain, &texts, &one_of(WORDS)]);
    let forms = ["$1", "$1 and $2", "$1 or $2", "not ($1 or $2)", "not ($1 and $2)", "1"];
    let condition = filled(&forms, &[&test, &test]);
    let forms = [
        "count(*)",
        "count($1)",
        "sum($1)",
        "avg($1)",
        "total($1)",
        "min($1)",
        "max($1)",
        "max($3)",
        "count(distinct $3)",
        "sum(distinct $1)",
        "sum($2)",
        "count($3)",
        "count(*) filter (where $2)",
        "sum(case when $2 then $1 else 0.5 end)",
        "max(case when $2 then $1 end)",
        "round(100.0 * count(*) / sum(count(*)) over (), 2)",
    ];
    let aggregate = filled(&forms, &[&number, &test, &texts]);
    let forms = ["$1", "$1", "$2", "$3", "lower($1)", "coalesce($2, 'none')"];
    let key = filled(&forms, &[&texts, &number, &test]);
    let forms = [
        "select $4, $5 from $1 where $2",
        "select $3, $4, $5 from $1 where $2 group by 1",
        "select $3 as bucket, $4 as n from $1 where $2 group by bucket order by bucket desc",
        "select k.name, $3, $4 from $1 group by k.name, 2 having count(*) > 1 order by 1, 2 limit 9",
        "select count(*), max(n) from (select $4 as n from $1 where $2 group by k.device, k.name)",
        "select $3, count(*) * 1.0 / (select count(*) from kernels) from $1 group by 1",
    ];
    filled(&forms, &[&Just(from.into()).boxed(), &condition, &key, &aggregate, &aggregate])
}

/// Reals may differ in their last digits, as they do when SQLite adds rows in another order.
fn is_same(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Real(a), Value::Real(b)) => a == b || (a - b).abs() <= 1e-12 * a.abs(),
        _ => a == b,
    }
}

fn check(twins: &Twins, sql: &str) {
    match (answer(&twins.ours, sql), answer(&twins.plain, sql)) {
        (Ok(ours), Ok(plain)) => {
            let are_same =
                ours.1.concat().iter().zip(&plain.1.concat()).all(|(a, b)| is_same(a, b));
            assert!(are_same && ours.1.len() == plain.1.len(), "{sql}\n{ours:?}\n{plain:?}");
            assert_eq!(ours.0, plain.0, "{sql}");
        }
        // SQLite also gives up on a sum that only passes the limit on its way.
        (_, Err(error)) => assert_eq!(error.to_string(), "integer overflow", "{sql}"),
        (Err(error), Ok(_)) => panic!("{sql}\n{error}"),
    }
}

#[test]
fn grouping_on_columns_answers_as_sqlite_does() {
    let (twins, cases) = (Twins::new(), 600);
    let config = Config {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    };
    let queries = proptest::strategy::Union::new(JOINS.iter().copied().map(query));
    TestRunner::new(config)
        .run(&queries, |sql| {
            check(&twins, &sql);
            Ok(())
        })
        .unwrap();
    assert!(twins.pushed_down() > cases as usize * 3 / 4, "{}", twins.pushed_down());
}

#[test]
fn names_mean_what_they_mean_to_sqlite() {
    let twins = Twins::new();
    for (pushed_down, sql) in [
        (1, "select distinct name, device from kernels"),
        (1, "SELECT \"Name\", COUNT( * ) -- all\n FROM [kernels] GROUP BY `name`;"),
        (1, "select name, count(*) as device from kernels group by name order by device, 1"),
        (1, "select stream as device, count(*) from kernels where device = 1 group by stream"),
        (1, "select name, start_ns, max(end_ns) from kernels group by name"),
        (1, "select kernel, sum(value), count(value) from counters group by kernel"),
        (1, "select count(*), sum(bytes), min(bytes), total(bytes) from copies"),
        (1, "select kind, count(*) from operators where kind <> 'module' and true group by kind"),
        (1, "with t as (select name, count(*) n from kernels group by name) select name from t"),
        (
            2,
            "select name from kernels group by 1 union select max(name) from counters order by name",
        ),
        (1, "select \"count(*)\" from (select count(*) from kernels)"),
        (1, "select count(*) from kernels where device in (select id from operators)"),
        (0, "with kernels as (select 1 as name) select name, count(*) from kernels group by name"),
        (0, "select count(*) from kernels where name = \"gemm\""),
        (0, "select max(rowid) - min(rowid) from kernels"),
        (0, "select group_concat(name) from kernels group by device"),
        (0, "select count(*) from kernels where abs(random()) >= 0"),
        (0, "select max(start_ns * 8) from kernels"),
        (0, "select count(*) from kernels k natural join api_calls"),
        (
            0,
            "select count(*) from kernels k join api_calls a on k.pid = a.pid and k.end_ns < a.end_ns",
        ),
        (
            0,
            "select name, (select count(*) from counters where kernel = k.name) from kernels k group by 1",
        ),
    ] {
        let before = twins.pushed_down();
        check(&twins, sql);
        assert_eq!(twins.pushed_down() - before, pushed_down, "{sql}");
    }
}

#[test]
fn parentheses_nest_as_deeply_as_sqlite_allows() {
    let (open, close) = ("(".repeat(50_000), ")".repeat(50_000));
    check(&Twins::new(), &format!("select {open}count(*){close} as n from kernels"));
}

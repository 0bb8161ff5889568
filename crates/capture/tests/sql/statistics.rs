use warpwave_capture::sql::Value::{Null, Real};

use crate::twins::{Twins, answer};

#[test]
fn median_percentile_and_stddev_have_their_textbook_values() {
    let database = Twins::new().ours;
    let of = |values: &str, what: &str| {
        let rows =
            answer(&database, &format!("with t(x) as (values {values}) select {what} from t"));
        rows.map(|(_, rows)| rows.concat()).map_err(|error| error.to_string())
    };
    let all = "median(x), percentile(x, 0), percentile(x, 75), percentile(x, 100), stddev(x)";
    assert_eq!(of("(9), (1), (null), (5.0)", all), Ok([5.0, 1.0, 7.0, 9.0, 4.0].map(Real).into()));
    assert_eq!(of("(1), (2), (4), (8)", "median(x)"), Ok(vec![Real(3.0)]));
    assert_eq!(of("(3)", "median(x), stddev(x)"), Ok(vec![Real(3.0), Null]));
    assert_eq!(of("(null)", all), Ok(vec![Null; 5]));
    let timestamps = "(1700000000000000001), (1700000000000000002), (1700000000000000003)";
    assert_eq!(of(timestamps, "stddev(x)"), Ok(vec![Real(1.0)]));
    assert_eq!(of("('a')", "median(x)"), Err("median() takes numbers".into()));
    for percent in ["101", "null", "x"] {
        let error = of("(1), (2)", &format!("percentile(x, {percent})")).unwrap_err();
        assert!(error.contains("from 0 to 100"), "{error}");
    }
}

#[test]
fn statistics_of_columns_equal_those_of_rows() {
    let twins = Twins::new();
    let of = |from: &str| {
        let sql = format!(
            "select name, median(duration_ns), percentile(duration_ns / 4.0, 90),
             round(stddev(duration_ns), 9), round(stddev(stream), 9) from {from} group by name"
        );
        answer(&twins.ours, &sql).unwrap()
    };
    let of_rows = of("(select * from kernels)");
    assert_eq!((of_rows.1.len(), twins.pushed_down()), (6, 0));
    assert_eq!((of("kernels"), twins.pushed_down()), (of_rows, 1));
}

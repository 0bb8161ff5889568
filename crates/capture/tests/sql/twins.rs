//! A capture with every awkward value, and the same rows as ordinary tables of SQLite.

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use rusqlite::{Connection, params_from_iter};
use warpwave_capture::sql::{Database, SqlError, Value};
use warpwave_capture::*;

pub type Rows = Vec<Vec<Value>>;

pub struct Twins {
    pub ours: Database,
    pub plain: Database,
}

pub fn answer(database: &Database, sql: &str) -> Result<(Vec<String>, Rows), SqlError> {
    let mut query = database.prepare(sql)?;
    let names = query.column_names().into_iter().map(String::from).collect();
    Ok((names, query.rows().collect::<Result<_, _>>()?))
}

impl Twins {
    pub fn new() -> Self {
        let mut random = TestRng::from_seed(RngAlgorithm::ChaCha, &[7; 32]);
        let mut below = |limit: u64| random.next_u64() % limit;
        let processes = (0..3).map(|pid| process(pid, &mut below)).collect();
        let ours = Database::open(Capture { processes }).unwrap();
        let plain = Connection::open_in_memory().unwrap();
        for (table, _) in Tables::default().all() {
            let columns = format!(
                "select group_concat('\"' || name || '\" ' || type) from pragma_table_info('{table}')"
            );
            let Value::Text(columns) = &answer(&ours, &columns).unwrap().1[0][0] else { panic!() };
            plain.execute_batch(&format!("create table {table} ({columns})")).unwrap();
            for row in answer(&ours, &format!("select * from {table}")).unwrap().1 {
                let insert =
                    format!("insert into {table} values (?{})", ",?".repeat(row.len() - 1));
                plain.execute(&insert, params_from_iter(row)).unwrap();
            }
        }
        Self { ours, plain: plain.into() }
    }

    /// How many SELECTs were grouped on columns so far.
    pub fn pushed_down(&self) -> usize {
        let tables = "select name from pragma_table_list where name like 'groups%'";
        answer(&self.ours, tables).unwrap().1.len()
    }
}

fn process(pid: u32, below: &mut impl FnMut(u64) -> u64) -> Process {
    let (rank, host) = (pid.checked_sub(1), format!("node{}", pid % 2));
    let mut process = Process::new(ProcessInfo { pid, rank, host, ..ProcessInfo::default() });
    // Each process numbers its texts differently.
    let mut names = ["gemm", "GEMM", "add", "5", "", "it's"];
    names.rotate_left(pid as usize);
    let names = names.map(|name| process.strings.intern(name));
    for (position, name) in names.into_iter().enumerate() {
        let parent_id = position.checked_sub(2).map(OperatorId::from_index);
        let kind = OperatorKind::ALL[below(3) as usize];
        process.tables.operators.push(Operator { name, parent_id, kind, ..Operator::default() });
    }
    for dispatch_id in 1..40 {
        let name = names[below(6) as usize];
        let (device, stream) = (below(2) as u32, below(4).checked_sub(1));
        let launch_id = process.intern_launch(Launch { name, device, stream, ..Launch::default() });
        let start_ns = [1000, 1 << 61][pid as usize / 2] + 100 * u64::from(dispatch_id) + below(90);
        let (end_ns, correlation_id) = (start_ns + below(40), below(30));
        let tables = &mut process.tables;
        tables.kernels.push(Kernel { start_ns, end_ns, correlation_id, dispatch_id, launch_id });
        tables.api_calls.push(ApiCall {
            name: names[below(6) as usize],
            start_ns: start_ns - below(50),
            end_ns: start_ns,
            correlation_id: below(30) + 20 * u64::from(pid),
            status: below(3).checked_sub(1).map(|status| status as u16),
            ..ApiCall::default()
        });
        tables.attributions.push(Attribution {
            operator_id: OperatorId::from_index(below(6) as usize),
            correlation_id: below(40).checked_sub(5),
            ..Attribution::default()
        });
        let value = [f64::NAN, 0.0, 0.1, -2.5, 1e15, 3.0][below(6) as usize];
        let dispatch_id = below(45) as u32;
        tables.counters.push(CounterValue { dispatch_id, name, value, ..CounterValue::default() });
    }
    process
}

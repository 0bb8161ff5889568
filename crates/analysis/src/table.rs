//! The shape of every answer: typed columns, and cells that may be missing.

/// What a column holds. It decides how people see a cell; scripts always get the exact value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Words, which wrap.
    Text,
    /// A kernel's full name. People see its [`kernel_label`](crate::kernel_label).
    Kernel,
    /// A value that is shown as it is, such as a process id or a timestamp.
    Exact,
    /// A whole number, shown with thousands separators.
    Count,
    /// Shown with two decimals, or in scientific notation if very small or large.
    Number,
    /// Nanoseconds.
    Duration,
    Bytes,
    /// From 0 to 100.
    Percent,
    /// A percentage that is shown with its sign.
    Change,
}

/// Who a column is shown to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Audience {
    Everyone,
    /// The terminal and HTML.
    People,
    /// CSV and JSON, and HTML if it has a heading.
    Scripts,
}

/// What a column does on a terminal that is too narrow for its table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fit {
    /// Words wrap, a kernel's label is shortened, and numbers stay.
    Usual,
    /// A path or a name, which loses its start.
    KeepEnd,
    /// It is left out, the last one first.
    Spare,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Column {
    /// Its name in CSV and JSON.
    pub key: String,
    /// Its name for people.
    pub heading: String,
    pub kind: Kind,
    pub audience: Audience,
    pub fit: Fit,
}

impl Column {
    pub fn new(key: impl Into<String>, heading: impl Into<String>, kind: Kind) -> Self {
        let (key, heading) = (key.into(), heading.into());
        Self { key, heading, kind, audience: Audience::Everyone, fit: Fit::Usual }
    }

    pub fn fitted(self, fit: Fit) -> Self {
        Self { fit, ..self }
    }

    /// A column that only CSV and JSON have.
    pub fn for_scripts(key: impl Into<String>, kind: Kind) -> Self {
        Self::detail(key, "", kind)
    }

    /// A column that the terminal has no room for, but HTML has.
    pub fn detail(key: impl Into<String>, heading: impl Into<String>, kind: Kind) -> Self {
        Self { audience: Audience::Scripts, ..Self::new(key, heading, kind) }
    }

    /// A column that CSV and JSON leave out.
    pub fn for_people(heading: impl Into<String>, kind: Kind) -> Self {
        Self { audience: Audience::People, ..Self::new("", heading, kind) }
    }
}

/// Any cell may stand in a column of any kind; text is shown as it is.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Cell {
    /// `N/A` for people, an empty field in CSV and `null` in JSON.
    #[default]
    Missing,
    Text(String),
    Integer(i128),
    Real(f64),
    Flag(bool),
}

impl Cell {
    /// Empty text is missing.
    pub fn known(text: &str) -> Self {
        (!text.is_empty()).then_some(text).into()
    }

    /// A mean of counts, which scripts get as an integer if it is one.
    pub fn number(value: f64) -> Self {
        if value.fract() == 0.0 { Self::Integer(value as i128) } else { value.into() }
    }

    pub fn as_f64(&self) -> Option<f64> {
        match *self {
            Self::Integer(integer) => Some(integer as f64),
            Self::Real(real) => Some(real),
            _ => None,
        }
    }

    pub fn as_str(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            _ => None,
        }
    }
}

macro_rules! cell_from {
    ($($type:ty),+ => |$value:ident| $cell:expr) => {$(
        impl From<$type> for Cell {
            fn from($value: $type) -> Self {
                $cell
            }
        }
    )+};
}

cell_from!(u16, u32, u64, usize, i32, i64 => |integer| Self::Integer(integer as i128));
cell_from!(&str, &String => |text| Self::Text(text.to_owned()));
cell_from!(String => |text| Self::Text(text));
cell_from!(bool => |flag| Self::Flag(flag));
cell_from!(f64 => |real| if real.is_finite() { Self::Real(real) } else { Self::Missing });

impl<T: Into<Cell>> From<Option<T>> for Cell {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Missing, Into::into)
    }
}

/// A row from values of mixed types: `row!["gemm", 3_u64, None::<f64>]`.
#[macro_export]
macro_rules! row {
    ($($value:expr),* $(,)?) => { vec![$($crate::Cell::from($value)),*] };
}

/// ```
/// use warpwave_analysis::{Column, Kind, Table, row};
///
/// let mut table = Table::new([
///     Column::new("name", "Kernel", Kind::Kernel),
///     Column::new("total_ns", "Total", Kind::Duration),
/// ]);
/// table.push(row!["gemm", 1500_u64]);
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Table {
    /// Shown to people above the table, unless empty.
    pub title: String,
    pub columns: Vec<Column>,
    pub rows: Vec<Vec<Cell>>,
    /// Sentences shown to people below the table. Beside CSV and JSON they go to standard error.
    pub notes: Vec<String>,
}

impl Table {
    pub fn new(columns: impl IntoIterator<Item = Column>) -> Self {
        Self { columns: columns.into_iter().collect(), ..Self::default() }
    }

    pub fn titled(self, title: impl Into<String>) -> Self {
        Self { title: title.into(), ..self }
    }

    /// Panics unless `row` has one cell for each column.
    #[track_caller]
    pub fn push(&mut self, row: Vec<Cell>) {
        assert_eq!(row.len(), self.columns.len(), "a row does not fit the columns");
        self.rows.push(row);
    }

    /// The position of the column that scripts know as `key`.
    pub fn position(&self, key: &str) -> Option<usize> {
        self.columns.iter().position(|column| column.key == key)
    }
}

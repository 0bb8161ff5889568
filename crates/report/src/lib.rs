//! Terminal and HTML rendering of analyses.

//! Long runs through the whole product, against its manual. Their name makes them start first.

mod manual;
mod model;

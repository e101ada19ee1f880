/// The variables that point a server's usual clients at it.
pub type Env = Vec<(&'static str, String)>;

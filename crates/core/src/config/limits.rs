//! The `[limits]` table.

use serde::{Deserialize, Serialize};

use super::ConfigError;

const KIB: u64 = 1024;
const DAY: u64 = 24 * 60 * 60;
const MIB: u64 = 1024 * KIB;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Plan {
    #[default]
    Free,
    Paid,
}

/// Declares each limit once: `name: type = default on Free, default on Paid, range`.
macro_rules! limits {
    ($($name:ident: $type:ty = $free:expr, $paid:expr, $range:expr;)*) => {
        #[derive(Clone, Debug, Serialize, Deserialize)]
        pub struct Limits {
            $(pub $name: $type,)*
        }

        #[derive(Debug, Default, Deserialize)]
        #[serde(deny_unknown_fields)]
        pub struct LimitOverrides {
            $($name: Option<u64>,)*
        }

        impl LimitOverrides {
            pub fn resolve(&self, plan: Plan) -> Result<Limits, ConfigError> {
                Ok(Limits {
                    $($name: {
                        let value = self.$name.unwrap_or([$free, $paid][plan as usize]);
                        let (least, most) = $range.into_inner();
                        if !(least..=most).contains(&value) {
                            return Err(ConfigError::Limit { name: stringify!($name), value, least, most });
                        }
                        value as $type
                    },)*
                })
            }
        }
    };
}

limits! {
    program_bytes: usize = MIB, MIB, 64..=4 * MIB;
    cpu_units: u64 = 500_000_000, 500_000_000, 1_000_000..=100_000_000_000;
    memory_bytes: usize = 48 * MIB, 48 * MIB, 4 * MIB..=96 * MIB;
    wall_seconds: u64 = 55, 55, 1..=900;
    upstream_calls: usize = 45, 250, 1..=10_000;
    concurrent_calls: usize = 6, 6, 1..=64;
    calls_per_minute: u32 = 600, 600, 1..=100_000_000;
    request_bytes: usize = 8 * MIB, 8 * MIB, KIB..=32 * MIB;
    reply_bytes: usize = 8 * MIB, 8 * MIB, KIB..=32 * MIB;
    output_characters: usize = 24_000, 24_000, 200..=1_000_000;
    access_token_seconds: u64 = 3600, 3600, 1..=DAY;
    grant_seconds: u64 = 30 * DAY, 30 * DAY, 1..=366 * DAY;
    sign_ins_per_hour: u32 = 150, 3000, 2..=100_000;
    tool_list_seconds: u64 = 3 * 3600, 900, 1..=7 * DAY;
    description_bytes: u64 = 64 * MIB, 64 * MIB, KIB..=256 * MIB;
}

impl Limits {
    pub fn wall_time_ms(&self) -> u64 {
        self.wall_seconds * 1000
    }

    pub(crate) fn out_of_calls(&self) -> String {
        format!(
            "Limit of {} upstream calls exceeded (`upstream_calls`). Ask for larger pages, use a bulk endpoint, \
             or split the work over several calls.",
            self.upstream_calls
        )
    }

    /// The largest MCP message: a program with room for its escapes and the rest of the request.
    pub fn message_bytes(&self) -> usize {
        2 * self.program_bytes + 64 * KIB as usize
    }
}

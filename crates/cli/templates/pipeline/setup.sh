{% if !spec.args.secret.is_empty() -%}
export STACK_SECRET_ENV=<{ spec.args.secret.join(",") }>
{% endif -%}
{% if let Some(file) = spec.setup -%}
. <{ file }>
{% endif -%}

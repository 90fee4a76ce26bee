// The built-in names of PostgreSQL that are known to change nothing, and to read no table, file or other server.
import type { Node } from "libpg-query";
import { wordSet } from "../../../base/collections.js";

/** Aggregates that give one small value, however many rows there are. */
export const SUMMARIES = wordSet(`
  count sum avg min max every bool_and bool_or bit_and bit_or bit_xor any_value stddev stddev_pop stddev_samp variance
  var_pop var_samp corr covar_pop covar_samp regr_avgx regr_avgy regr_count regr_intercept regr_r2 regr_slope regr_sxx
  regr_sxy regr_syy mode percentile_cont percentile_disc
`);

/** Aggregates that can pack a whole table into one value. */
export const COLLECTORS = wordSet(`
  array_agg string_agg json_agg jsonb_agg json_agg_strict jsonb_agg_strict json_object_agg jsonb_object_agg xmlagg
  range_agg range_intersect_agg
`);

/** Functions that give any number of rows. */
export const SET_FUNCTIONS = wordSet(`
  generate_series generate_subscripts unnest regexp_matches regexp_split_to_table string_to_table json_each
  json_each_text jsonb_each jsonb_each_text json_array_elements json_array_elements_text jsonb_array_elements
  jsonb_array_elements_text json_object_keys jsonb_object_keys json_to_recordset jsonb_to_recordset
  json_populate_recordset jsonb_populate_recordset jsonb_path_query aclexplode pg_get_keywords pg_options_to_table
  pg_partition_tree pg_partition_ancestors
`);

/** The set functions that have no name for their one column, which therefore takes that of their alias in `FROM`. */
export const UNNAMED_SETS = wordSet(`
  generate_series generate_subscripts unnest regexp_matches regexp_split_to_table string_to_table json_object_keys
  jsonb_object_keys jsonb_path_query
`);

/** Functions that give one value. The paragraphs are: windows, numbers, text, time, JSON, collections, the catalog, and common extensions. */
export const VALUE_FUNCTIONS = wordSet(`
  row_number rank dense_rank percent_rank cume_dist ntile lag lead first_value last_value nth_value

  abs cbrt ceil ceiling degrees div exp factorial floor gcd lcm ln log log10 min_scale mod pi pow power radians round
  scale sign sqrt trim_scale trunc width_bucket random random_normal acos acosd acosh asin asind asinh atan atan2 atan2d
  atand atanh cos cosd cosh cot cotd sin sind sinh tan tand tanh int2 int4 int8 float4 float8 bool num_nulls
  num_nonnulls gen_random_uuid uuidv4 uuidv7

  ascii bit_count bit_length btrim char_length character_length chr concat concat_ws convert_from convert_to decode
  encode format get_bit get_byte initcap is_normalized left length like_escape lower lpad ltrim md5 normalize
  octet_length overlay parse_ident position quote_ident quote_literal quote_nullable regexp_count regexp_instr
  regexp_like regexp_match regexp_replace regexp_split_to_array regexp_substr repeat replace reverse right rpad rtrim
  sha224 sha256 sha384 sha512 similar_to_escape split_part starts_with string_to_array strpos substr substring text
  to_ascii to_char to_hex to_number translate unistr upper to_tsvector to_tsquery plainto_tsquery phraseto_tsquery
  websearch_to_tsquery setweight ts_headline ts_rank ts_rank_cd abbrev broadcast family host masklen netmask network

  age clock_timestamp date date_add date_bin date_part date_subtract date_trunc extract isfinite justify_days
  justify_hours justify_interval make_date make_interval make_time make_timestamp make_timestamptz now overlaps
  statement_timestamp timeofday timezone to_date to_timestamp transaction_timestamp

  array_to_json row_to_json to_json to_jsonb json_array_length json_build_array json_build_object json_extract_path
  json_extract_path_text json_object json_populate_record json_strip_nulls json_to_record json_typeof
  jsonb_array_length jsonb_build_array jsonb_build_object jsonb_exists jsonb_extract_path jsonb_extract_path_text
  jsonb_insert jsonb_object jsonb_path_exists jsonb_path_match jsonb_path_query_array jsonb_path_query_first
  jsonb_populate_record jsonb_pretty jsonb_set jsonb_set_lax jsonb_strip_nulls jsonb_to_record jsonb_typeof

  array_append array_cat array_dims array_fill array_length array_lower array_ndims array_position array_positions
  array_prepend array_remove array_replace array_to_string array_upper cardinality trim_array enum_first enum_last
  enum_range daterange int4range int8range numrange tsrange tstzrange isempty lower_inc lower_inf upper_inc upper_inf
  range_merge point

  version current_database current_schema current_schemas current_setting pg_backend_pid pg_blocking_pids
  pg_is_in_recovery pg_postmaster_start_time pg_typeof pg_collation_for format_type col_description obj_description
  shobj_description to_regclass to_regtype pg_encoding_to_char pg_get_constraintdef pg_get_expr pg_get_functiondef
  pg_get_function_arguments pg_get_function_identity_arguments pg_get_function_result pg_get_indexdef
  pg_get_partkeydef pg_get_ruledef pg_get_serial_sequence pg_get_triggerdef pg_get_userbyid pg_get_viewdef
  pg_function_is_visible pg_table_is_visible pg_type_is_visible pg_column_size pg_database_size pg_indexes_size
  pg_relation_size pg_size_bytes pg_size_pretty pg_table_size pg_total_relation_size pg_has_role has_column_privilege
  has_database_privilege has_schema_privilege has_table_privilege

  similarity word_similarity strict_word_similarity show_trgm unaccent levenshtein soundex metaphone dmetaphone
  ssl_is_used
`);

/** The second paragraph is those of pg_trgm, pgvector, hstore, ltree and PostGIS. */
export const OPERATORS = wordSet(`
  = <> < > <= >= + - * / % ^ |/ ||/ @ & | # ~ << >> <<= >>= || ~* !~ !~* ~~ ~~* !~~ !~~* ^@ -> ->> #> #>> #- @> <@ ? ?| ?&
  @? @@ && &< &> -|- !! ~= ~<~ ~<=~ ~>=~ ~>~ <<| |>> &<| |&> <^ >^ ?# ?- ?-| ?|| ## @-@ <->

  <% %> <<% %>> <<-> <->> <<<-> <->>> <=> <#> <+> <~> <%> #= %% %# ?@> ?<@ ?~ ?@ &&& |=| <<->>
`);

/** A cast to another type may run that type's own functions. */
export const TYPES = wordSet(`
  bool int2 int4 int8 float4 float8 numeric money text varchar bpchar char name bytea bit varbit date time timetz
  timestamp timestamptz interval uuid json jsonb jsonpath xml inet cidr macaddr point tsvector tsquery daterange
  int4range int8range numrange tsrange tstzrange oid regclass regconfig regnamespace regproc regprocedure regrole regtype
`);

/** The parts of a dotted name. A `*` or a subscript gives `""`. */
export function nameParts(name: readonly Node[] = []): string[] {
  return name.map((part) => ("String" in part ? (part.String.sval ?? "") : ""));
}

/** The name without `pg_catalog.`, or `""` if it is in another schema. */
export function builtInName(name: readonly Node[] | undefined): string {
  const [first = "", second, third] = nameParts(name);
  if (second === undefined) return first;
  return first === "pg_catalog" && third === undefined ? second : "";
}

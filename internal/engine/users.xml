<!-- Rein writes this file at each start, with new passwords. -->
<clickhouse>
  <profiles>
    <default>
      <log_queries>0</log_queries>
      <query_profiler_real_time_period_ns>0</query_profiler_real_time_period_ns>
      <query_profiler_cpu_time_period_ns>0</query_profiler_cpu_time_period_ns>
      <memory_profiler_step>0</memory_profiler_step>
      <max_bytes_before_external_sort>268435456</max_bytes_before_external_sort>
      <max_bytes_ratio_before_external_sort>0</max_bytes_ratio_before_external_sort>
    </default>
    <start_up>
      <!-- The start-up query holds the one session, so nobody else can log in as its user. -->
      <max_sessions_for_user>1</max_sessions_for_user>
    </start_up>
    <reader>
      <!-- Not 2: some settings name a file, which the library would read or write for any login. -->
      <readonly>1</readonly>
      <max_bytes_before_external_sort>268435456</max_bytes_before_external_sort>
      <max_bytes_ratio_before_external_sort>0</max_bytes_ratio_before_external_sort>
      <constraints>
        <!-- The driver sends this one with a deadline. -->
        <max_execution_time><changeable_in_readonly/></max_execution_time>
        <max_block_size><changeable_in_readonly/></max_block_size>
        <max_threads><changeable_in_readonly/></max_threads>
        <final><changeable_in_readonly/></final>
        <join_use_nulls><changeable_in_readonly/></join_use_nulls>
      </constraints>
      <cancel_http_readonly_queries_on_client_close>1</cancel_http_readonly_queries_on_client_close>
    </reader>
  </profiles>
  <users>
    <!-- The start-up query logs in as this user, and cannot give a password. -->
    <default>
      <no_password/>
      <networks><ip>127.0.0.1</ip><ip>::1</ip></networks>
      <profile>start_up</profile>
      <grants>
        <query>GRANT SYSTEM LISTEN ON *.*</query>
        <query>GRANT SELECT ON system.numbers</query>
      </grants>
    </default>
    <writer>
      <password_sha256_hex>{{.WriterHash}}</password_sha256_hex>
      <networks><ip>127.0.0.1</ip></networks>
      <profile>default</profile>
      <grants>
        <query>GRANT ALL ON rein.*</query>
        <query>GRANT TABLE ENGINE ON ReplacingMergeTree</query>
        <query>GRANT SELECT ON system.*</query>
      </grants>
    </writer>
    <reader>
      <password_sha256_hex>{{.ReaderHash}}</password_sha256_hex>
      <networks><ip>127.0.0.1</ip></networks>
      <profile>reader</profile>
      <grants>
        <query>GRANT SELECT ON rein.*</query>
        <query>GRANT SELECT ON system.numbers</query>
        <query>GRANT SELECT ON system.parts</query>
      </grants>
    </reader>
  </users>
</clickhouse>

{#- Installs Coppice, and keeps its pools as the pillar says. See pillar.example. #}
{%- set coppice = pillar.get('coppice', {}) %}
{%- set folder = '/etc/coppice/conf.d' %}

{%- macro fragment(name, pool) %}
coppice-{{ name }}.toml:
  file.managed:
    - name: {{ folder }}/{{ name }}.toml
    - source: salt://coppice/fragment.toml.jinja
    - template: jinja
    - context: {pool: "{{ pool }}"}
    - mode: "0600"
    - makedirs: true
    - dir_mode: "0755"
    - check_cmd: coppice check
    - require:
      - pkg: coppice-package
    - require_in:
      - service: coppice-service
{%- endmacro %}

coppice-package:
  pkg.installed:
{%- if 'package_source' in coppice %}
    - sources:
      - coppice: {{ coppice['package_source'] | tojson }}
{%- else %}
    - name: coppice
{%- endif %}

{#- No pool's name has a dot, so no pool's file has this name. #}
{%- if coppice.get('supervisor') or coppice.get('defaults') %}
{{ fragment('00.settings', '') }}
{%- endif %}

{%- for name in coppice.get('pools', {}) %}
{{ fragment(name, name) }}
{%- endfor %}

{%- for name in coppice.get('absent_pools', []) %}

coppice-{{ name }}.toml:
  file.absent:
    - name: {{ folder }}/{{ name }}.toml
    - require_in:
      - service: coppice-service
{%- endfor %}

coppice-service:
  service.running:
    - name: coppice
    - enable: true
    - require:
      - pkg: coppice-package

# It asks the supervisor, and not the file states, so that a reload that failed is tried again.
coppice-reload:
  cmd.run:
    - name: coppice reload --timeout 10m
    - unless: coppice reload --dry-run --json | grep -q '"changed":false'
    - require:
      - service: coppice-service

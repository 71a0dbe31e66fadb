- name: Install the package from a repository
  ansible.builtin.package:
    name: "{{ coppice_package }}"
  register: coppice_from_repository
  when: not coppice_package.endswith('.deb')

- name: Install the package from a file
  when: coppice_package.endswith('.deb')
  block:
    - name: Copy the package
      ansible.builtin.copy:
        src: "{{ coppice_package }}"
        dest: "{{ coppice_package_copy }}"
        mode: "0644"
      register: coppice_copied

    - name: Install the copy
      ansible.builtin.apt:
        deb: "{{ coppice_package_copy }}"
      when: not (ansible_check_mode and coppice_copied is changed)

# What is installed beside the programs: man pages, completion, the pkg-config file, examples, alerts and topologies.
EXTRA_DIST += share/braid.pc.in share/completion.bash share/man.awk

examplesdir = $(docdir)/examples
dist_examples_DATA = share/Containerfile share/modulefile

alertsdir = $(datadir)/braid
dist_alerts_DATA = share/alerts.yml

# The module for EFA looks for these beside itself.
topologydir = $(libdir)/braid/topology
dist_topology_DATA = share/topology/g5.48xlarge.xml share/topology/p4d.xml

pkgconfigdir = $(libdir)/pkgconfig
pkgconfig_DATA = share/braid.pc
share/braid.pc: share/braid.pc.in Makefile
	$(AM_V_GEN)$(MKDIR_P) share && sed -e 's|@version[@]|$(VERSION)|' \
	  -e "s|@lib_to_include[@]|$$(realpath -ms --relative-to='$(libdir)' '$(includedir)')|" $< >$@

completiondir = $(datadir)/bash-completion/completions
completion_DATA = share/braid
share/braid: share/completion.bash
	$(AM_V_GEN)$(MKDIR_P) share && cp -f $< $@

CLEANFILES += $(pkgconfig_DATA) $(completion_DATA)

if HAVE_LOWDOWN
man_MANS = share/braid.1 share/braid-doctor.1 share/braid-qualify.1 \
  share/braid-stats.1 share/braid-survey.1 share/braid-trace.1 \
  share/braid-tune.1 share/braid-why.1 share/braid-gin.7 share/braid-settings.7
CLEANFILES += $(man_MANS)

# $(call man_page,SUMMARY)
man_page = $(AM_V_GEN)$(MKDIR_P) share && name='$(basename $(@F))' && \
  $(AWK) -v name="$$name" -v summary='$1' -f $(srcdir)/share/man.awk \
    -v others="$$(echo $(notdir $(filter-out $@,$(man_MANS))) | sed 's/\.\([0-9]\)/(\1)/g; s/ /, /g')" $< >$@.md && \
  $(LOWDOWN) -sTman --parse-no-intraemph --parse-no-super --out-no-smarty -M title="$$name" \
    -M section='$(subst .,,$(suffix $@))' -M source='braid $(VERSION)' -o $@ $@.md && rm $@.md
share/braid.1: doc/command.md share/man.awk Makefile
	$(call man_page,inspect and measure network plugins for NCCL and RCCL)
share/braid-doctor.1: doc/doctor.md share/man.awk Makefile
	$(call man_page,check that a node will work)
share/braid-qualify.1: doc/qualify.md share/man.awk Makefile
	$(call man_page,try braid on two hosts of a site)
share/braid-stats.1 share/braid-trace.1 share/braid-why.1: doc/watching.md share/man.awk Makefile
	$(call man_page,watch a job)
share/braid-survey.1: doc/survey.md share/man.awk Makefile
	$(call man_page,find the bad link of a cluster)
share/braid-tune.1: doc/tuner.md share/man.awk Makefile
	$(call man_page,check and make rules for the tuner)
share/braid-gin.7: doc/gin.md share/man.awk Makefile
	$(call man_page,puts and signals that start in a GPU kernel)
share/braid-settings.7: doc/settings.md share/man.awk Makefile
	$(call man_page,the variables that braid reads)
endif

"""A health report as a text file for node_exporter."""

from collections import Counter

from prometheus_client import CollectorRegistry, Gauge, generate_latest

from kaldicheck.findings import Report
from kaldicheck.render.escape import valid_unicode
from kaldicheck.render.monitoring import status_of

# The field of a disk's facts, its metric, and that metric's help.
_DISK_METRICS = (
    ("answered", "path_up", "1 if the path exists and its file system answered in time."),
    ("writable", "path_writable", "1 if a test write succeeded."),
    ("total", "path_size_bytes", "Size of the path's file system."),
    ("free", "path_free_bytes", "Space there that ordinary users can still take."),
    ("total_inodes", "path_inodes", "Inodes of the path's file system; 0 if it does not count them."),
    ("free_inodes", "path_free_inodes", "Inodes still free there, if it counts them."),
)


def prometheus_text(report: Report) -> bytes:
    """What could not be measured has no sample. No sample has a timestamp, which would void the file."""
    registry = CollectorRegistry()

    def gauge(name: str, meaning: str, *labels: str) -> Gauge:
        return Gauge(name, meaning, labels, namespace="kaldicheck", registry=registry)

    gauge("health_status", "0 OK, 1 WARNING, 2 CRITICAL, 3 UNKNOWN.").set(status_of(report))
    findings = gauge("findings", "Findings of the last check.", "code", "severity")
    for labels, count in Counter((finding.code, finding.severity) for finding in report.findings).items():
        findings.labels(*labels).set(count)
    for fact, name, meaning in _DISK_METRICS:
        metric = gauge(name, meaning, "path")
        for disk in report.facts["disks"]:
            if fact in disk and (fact != "free_inodes" or disk["total_inodes"]):
                metric.labels(valid_unicode(disk["path"])).set(disk[fact])
    for resource, name in (("memory", "memory_{}_bytes"), ("processes", "processes_{}"), ("files", "open_files_{}")):
        for fact, meaning in (("used", "in use"), ("limit", "allowed")):
            metric = gauge(name.format(fact), f"{resource.capitalize()} {meaning}.", "scope")
            for limit in report.facts["limits"]:
                if limit["resource"] == resource:
                    metric.labels(limit["scope"]).set(limit[fact])
    if stages := report.facts["stages"]:
        gauge("stages_running", "Kaldi processes on this host.").set(stages["running"])
        gauge("stages_unseen", "Those of them that could not be looked into.").set(stages["unseen"])
    return generate_latest(registry)

"""Tells the recipients of a pipeline, its assets and their checks how each run that a server drove has ended."""

import logging
from collections import defaultdict
from functools import partial

from ursid.analysis.recipients import UNSENDABLE, Recipient, Subscription, recipients_of
from ursid_coordinator.serving.messages import Links
from ursid_coordinator.serving.run_news import RunNews
from ursid_coordinator.serving.sending import RESEND_SECONDS, Couriers
from ursid_coordinator.serving.served_pipelines import ServedPipeline, ServedPipelines, served_pipeline_of
from ursid_coordinator.store.outcomes import outcomes
from ursid_coordinator.store.runs import RunStore
from ursid_coordinator.store.stored_runs import Status, StoredRun

log = logging.getLogger("ursid.serve")


class Notifier:
    def __init__(self, pipelines: ServedPipelines, store: RunStore, couriers: Couriers, links: Links) -> None:
        self._pipelines, self._store, self._couriers, self._links = pipelines, store, couriers, links

    def send_due(self) -> None:
        for run in reversed(self._store.due_for_notification()):
            served = served_pipeline_of(run, self._pipelines.current)
            if served and self._store.postpone_notification(run, RESEND_SECONDS):
                self._couriers.start(partial(self._notify, run, served))

    def _notify(self, run: StoredRun, served: ServedPipeline) -> None:
        assert served.workspace and served.settings
        config, store = served.workspace.config, self._store
        known = run.request.environment if run.request.environment in config.environments else served.environment
        found, warnings = recipients_of(
            served.settings, served.workspace.document, config.environment(known), served.pipeline
        )
        for warning in warnings:
            if run.status is Status.FAILED and UNSENDABLE in warning.cause:
                log.error("%s %s: a recipient was not notified: %s", run.pipeline, run.id, warning)
                self._couriers.count_failure()
            else:
                log.warning("%s", warning)
        wishes = defaultdict[Recipient, list[Subscription]](list)
        for each in found:
            wishes[each.recipient].append(each)
        if wishes:
            steps = outcomes(store.database, run, {each.asset for each in found if each.success})
            news = RunNews(run, steps, store.last_notice(run.id), self._links)
            # If it has been continued meanwhile, those steps were no longer its outcome.
            if (now := store.get(run.id)) and now.epoch == run.epoch:
                messages = {each: message for each, own in wishes.items() if (message := news.message_for(own))}
                self._couriers.side_by_side(
                    partial(self._couriers.send, message, each) for each, message in messages.items()
                )
        store.postpone_notification(run, None)

import { Duration } from "aws-cdk-lib";
import { Alarm, type AlarmProps, ComparisonOperator, type IMetric, TreatMissingData } from "aws-cdk-lib/aws-cloudwatch";
import { SnsAction } from "aws-cdk-lib/aws-cloudwatch-actions";
import type { IFunction } from "aws-cdk-lib/aws-lambda";
import { FilterPattern, type LogGroup } from "aws-cdk-lib/aws-logs";
import { Topic } from "aws-cdk-lib/aws-sns";
import { EmailSubscription } from "aws-cdk-lib/aws-sns-subscriptions";
import { Construct } from "constructs";
import { type AwsConfig, dispatcherLog } from "../../schemas/config/aws.ts";
import { serviceMay } from "./access.ts";
import type { Buckets } from "./buckets.ts";

interface Watched {
  functions: ReadonlyMap<string, IFunction>;
  buckets: Buckets;
  dispatcherLogs: LogGroup;
}

const period = Duration.minutes(5);

/** Alarms for dead letters, errors and backlog, all sent to one topic. */
export class Alarms extends Construct {
  readonly topic: Topic;

  constructor(scope: Construct, { name, alarmEmail }: AwsConfig, { functions, buckets, dispatcherLogs }: Watched) {
    super(scope, "Alarms");
    this.topic = new Topic(this, "Topic", { enforceSSL: true });
    // A topic that has a policy of its own no longer has the default one, which let alarms publish.
    this.topic.addToResourcePolicy(serviceMay(this, "cloudwatch.amazonaws.com", "sns:Publish", this.topic.topicArn));
    if (alarmEmail) this.topic.addSubscription(new EmailSubscription(alarmEmail));

    const logged = (metricName: string, message: string, metricValue: string, statistic: string) =>
      dispatcherLogs
        .addMetricFilter(metricName, {
          metricNamespace: `Hallpass/${name}`,
          metricName,
          metricValue,
          filterPattern: FilterPattern.stringValue("$.msg", "=", message),
        })
        .metric({ period, statistic });

    this.#add(
      "DeadLetters",
      logged("DeadLetters", dispatcherLog.deadLetter, "1", "Sum"),
      "A message was given up on. Run hallpass dead-letters list.",
    );
    this.#add(
      "Retries",
      logged("Retries", dispatcherLog.retry, "1", "Sum"),
      "Messages keep failing. The functions' logs say why.",
      { evaluationPeriods: 2 },
    );
    this.#add(
      "Backlog",
      logged("Backlog", dispatcherLog.backlog, "$.backlog", "Minimum"),
      "Work is piling up, or the dispatcher is down or has lost NATS.",
      {
        threshold: 1000,
        evaluationPeriods: 2,
        treatMissingData: TreatMissingData.BREACHING,
      },
    );
    this.#add(
      "NotificationDeadLetters",
      buckets.deadLetters.metricApproximateNumberOfMessagesVisible({ period }),
      "A bucket's notification was given up on.",
    );
    this.#add(
      "NotificationBacklog",
      buckets.queue.metricApproximateAgeOfOldestMessage({ period }),
      "A bucket's notification has waited for 15 minutes.",
      { threshold: 900 },
    );
    for (const [fn, lambda] of functions)
      this.#add(
        `Errors-${fn}`,
        lambda.metricErrors({ period }),
        `${fn} crashes, times out or cannot start. Read its log.`,
      );
  }

  #add(id: string, metric: IMetric, alarmDescription: string, changes: Partial<AlarmProps> = {}): void {
    const alarm = new Alarm(this, id, {
      metric,
      alarmDescription,
      threshold: 1,
      evaluationPeriods: 1,
      comparisonOperator: ComparisonOperator.GREATER_THAN_OR_EQUAL_TO_THRESHOLD,
      treatMissingData: TreatMissingData.NOT_BREACHING,
      ...changes,
    });
    alarm.addAlarmAction(new SnsAction(this.topic));
  }
}
